import { AsyncLocalStorage } from 'node:async_hooks';
import { Inject, Injectable } from '@nestjs/common';
import { drain } from '../core/drain.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { Lifecycle } from '../core/lifecycle.js';
import { quote } from '../core/quote.js';
import { Transactions, type Tx } from '../core/transaction.js';
import { RedisLayer } from '../redis/redis-layer.js';
import { Claims } from './claims.js';
import { Hold } from './hold.js';
import { Holds } from './holds.js';
import { LockHandle } from './lock-handle.js';
import { LockRequest } from './lock-request.js';
import { LockScripts } from './lock-scripts.js';
import { lockWaited } from './lock.events.js';
import type { Lock, LockKeys, LockOptions, LockStatus } from './lock.types.js';
import { IMPATIENT, termsOf, WAITING, type Terms } from './terms.js';
import { Ties } from './ties.js';

// Shutdown waits less for a bare handle than for a running `withLock`, since it may just have been forgotten.
const HANDLE_GRACE_MS = 1000;

/** Fair, reentrant locks that all processes of an app share. */
@Injectable()
export class RedisLocks {
  private readonly chain = new AsyncLocalStorage<LockHandle | undefined>();
  private readonly scripts: LockScripts;
  private readonly claims: Claims;
  private readonly holds: Holds;
  private readonly ties: Ties;
  private running = 0;

  constructor(
    @Inject(RedisLayer) redis: RedisLayer,
    @Inject(Transactions) transactions: Transactions,
    @Inject(Lifecycle) lifecycle: Lifecycle,
  ) {
    this.scripts = new LockScripts(redis);
    this.claims = new Claims(redis, this.scripts);
    this.holds = new Holds(this.claims);
    this.ties = new Ties(transactions, this.claims, this.holds);
    lifecycle.onShutdown('drain', () =>
      drain((waitedMs) => !this.claims.isIdle && (this.running > 0 || waitedMs < HANDLE_GRACE_MS)),
    );
    lifecycle.onShutdown('release', () => this.claims.close());
  }

  /**
   * Runs `work` under the lock; calls that it makes re-enter. Rejects with `LOCK_BUSY` if the wait ends first,
   * with the error of `work` if it throws, and with `LOCK_LOST` if it returns after the lock was lost.
   */
  async withLock<Result>(
    keys: LockKeys,
    work: (lock: Lock) => Result | PromiseLike<Result>,
    options?: LockOptions,
  ): Promise<Result> {
    if (typeof work !== 'function')
      throw new InvalidArgumentError(`work must be a function; got ${quote(work)}`);
    let lock: LockHandle | undefined;
    let result: Result;
    this.running++;
    try {
      lock = await this.take(keys, options, WAITING, orBusy, true);
      result = await this.chain.run(lock, work, lock);
    } finally {
      this.running--;
      await lock?.end();
    }
    lock.assertKept();
    return result;
  }

  /** Takes the lock, or rejects with `LOCK_BUSY` when the wait ends. */
  acquire(keys: LockKeys, options?: LockOptions): Promise<Lock> {
    return this.take(keys, options, WAITING, orBusy);
  }

  /** As `acquire`, but resolves to null when the lock is busy, and waits only if given a `wait`. */
  tryAcquire(keys: LockKeys, options?: LockOptions): Promise<Lock | null> {
    return this.take(keys, options, IMPATIENT, orNull);
  }

  /** Runs `work` as an owner of its own, so that it waits for the caller's locks instead of re-entering them. */
  detached<Result>(work: () => Result): Result {
    return this.chain.run(undefined, work);
  }

  /** Who holds a key, since when, and how many wait for it. */
  async inspect(key: Id): Promise<LockStatus> {
    return await this.scripts.inspect(idText(key, 'key'));
  }

  /** Not async, so that the usual call, for one key of its own, makes no promise here. */
  private take<Taken>(
    keys: LockKeys,
    options: LockOptions | undefined,
    defaults: Terms,
    finish: (lock: LockHandle | null, request: LockRequest) => Taken,
    forCallback = false,
  ): Promise<Taken> {
    try {
      const terms = options === undefined ? defaults : termsOf(options, defaults);
      const request = new LockRequest(keys, terms, options?.signal);
      request.signal?.throwIfAborted();
      const outer = this.ownerOf(options)?.living;
      if (request.keys.length > 1 || options?.tx !== undefined || outer?.holdOf(request.mainKey)) {
        return this.takeAny(request, outer, options?.tx, forCallback).then((lock) => finish(lock, request));
      }
      return this.claims.acquire(request.mainKey, request, terms.waitMs > 0, (claim) =>
        finish(claim && new LockHandle(this.ties, request, [new Hold(this.claims, claim)], outer), request),
      );
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  private async takeAny(
    request: LockRequest,
    outer: LockHandle | undefined,
    tx: Tx | undefined,
    forCallback: boolean,
  ): Promise<LockHandle | null> {
    const tie = tx === undefined ? undefined : this.ties.of(tx);
    if (tie) {
      const kept = await tie.take(request, outer);
      // A callback gets holds of its own inside the transaction's, so that siblings take turns.
      if (!kept || !forCallback) return kept && new LockHandle(this.ties, request, kept, outer, true);
    }
    const holds = await this.holds.takeAll(request.keys, request, tie?.around(outer) ?? outer);
    return holds && new LockHandle(this.ties, request, holds, outer);
  }

  private ownerOf(options?: LockOptions): LockHandle | undefined {
    const owner = options?.owner;
    if (owner === undefined) return this.chain.getStore();
    if (owner instanceof LockHandle && owner.ties === this.ties) return owner;
    throw new InvalidArgumentError(`owner must be a lock that this app took; got ${quote(owner)}`);
  }
}

function orNull(lock: LockHandle | null, { mainKey, startedAt }: LockRequest): LockHandle | null {
  if (lockWaited.channel.hasSubscribers) {
    lockWaited({ key: mainKey, waitedMs: performance.now() - startedAt, acquired: lock !== null });
  }
  return lock;
}

function orBusy(lock: LockHandle | null, request: LockRequest): LockHandle {
  const taken = orNull(lock, request);
  if (!taken) throw request.busy();
  return taken;
}
