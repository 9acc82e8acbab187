import { Attachment } from '../core/attachment.js';
import { InvalidArgumentError, UsageError } from '../core/errors.js';
import {
  NotInTransactionError,
  type DatabaseLockRequest,
  type Transaction,
  type Transactions,
  type Tx,
} from '../core/transaction.js';
import type { Claims } from './claims.js';
import { lossOf, releaseAll, type Hold } from './hold.js';
import type { Holds, Owner } from './holds.js';
import { LockRequest } from './lock-request.js';
import { WAITING } from './terms.js';

/** Finds the locks of a transaction. */
export class Ties {
  private readonly ties = new Attachment<Transaction, Tie>();

  constructor(
    private readonly transactions: Transactions,
    private readonly claims: Claims,
    private readonly holds: Holds,
  ) {}

  of(tx: Tx): Tie {
    const transaction = this.transactions.require(tx);
    return this.ties.getOrInsertComputed(transaction, () => new Tie(transaction, this.claims, this.holds));
  }
}

/** The holds that one transaction keeps until it ends. */
class Tie {
  private readonly kept: Hold[] = [];
  private readonly byKey = new Map<string, Hold>();
  private readonly lockInDatabase: NonNullable<Transaction['lock']>;
  private lastTake: Promise<unknown> = Promise.resolve();
  private ended = false;

  constructor(
    private readonly transaction: Transaction,
    private readonly claims: Claims,
    private readonly holds: Holds,
  ) {
    if (!transaction.lock) {
      throw new UsageError(
        'DATABASE_UNSUPPORTED',
        'A lock with tx needs a transaction adapter that has lock().',
      );
    }
    this.lockInDatabase = transaction.lock.bind(transaction);
    // Another hook may be slow, or want the same lock.
    transaction.afterCompletion(() => this.end(), { first: true });
    this.guardCommit();
  }

  /** Resolves to the transaction's holds of the keys, or to null when one is busy. */
  take(request: LockRequest, owner?: Owner): Promise<Hold[] | null> {
    // One at a time, or two calls for one key would queue in Redis behind each other.
    const taking = this.lastTake.then(() => this.takeNow(request, owner));
    this.lastTake = taking.catch(() => undefined);
    return taking;
  }

  /** Keeps holds that were taken without the transaction. */
  adopt(holds: readonly Hold[], { keys, terms, signal }: LockRequest, tied: boolean): void {
    if (holds.every((hold) => this.kept.includes(hold))) return;
    if (holds[0]!.released)
      throw new InvalidArgumentError('releaseAfter needs a lock that is not yet released');
    if (tied) throw new InvalidArgumentError('this lock is already released by another transaction');
    this.keep(holds);
    // Having won in Redis, the caller should not be refused over a COMMIT that is only just landing.
    const request = new LockRequest(keys, { ...terms, waitMs: terms.waitMs || WAITING.waitMs / 10 }, signal);
    this.lockInDatabase({
      ...this.backing(holds, request),
      verify: () => Promise.all(holds.map(({ claim }) => this.claims.renew(claim, 0))),
      orFail: () => request.busy(),
    }).catch(() => undefined);
  }

  /** An owner whose calls nest in the transaction's holds, or in the call chain's where those are deeper. */
  around(chain?: Owner): Owner {
    return {
      holdOf: (key) => {
        const [own, nearest] = [this.byKey.get(key), chain?.holdOf(key)];
        return !own || own.released || nearest?.isWithin(own) ? nearest : own;
      },
    };
  }

  private async takeNow(request: LockRequest, owner?: Owner): Promise<Hold[] | null> {
    this.assertOpen();
    await Promise.all(request.keys.flatMap((key) => this.byKey.get(key)?.refresh(request) ?? []));
    const missing = request.keys.filter((key) => !this.byKey.has(key));
    if (missing.length > 0) {
      const holds = await this.holds.takeAll(missing, request, owner);
      if (!holds) return null;
      let backed = false;
      try {
        backed = await this.lockInDatabase(this.backing(holds, request));
        this.assertOpen();
      } finally {
        if (backed && !this.ended) this.keep(holds);
        else await releaseAll(holds);
      }
      if (!backed) return null;
    }
    return request.keys.map((key) => this.byKey.get(key)!);
  }

  private keep(holds: readonly Hold[]): void {
    this.kept.push(...holds);
    for (const hold of holds) this.byKey.set(hold.claim.key, hold);
  }

  private backing(holds: readonly Hold[], request: LockRequest): DatabaseLockRequest {
    return {
      locks: holds.map(({ claim }) => ({ key: claim.key, shared: claim.terms.permits !== 1 })),
      pause: (ms) => {
        request.obstacle = 'another transaction, in the database';
        return request.pause(ms);
      },
    };
  }

  private guardCommit(): void {
    this.transaction.beforeCommit(() => {
      const loss = lossOf(this.kept);
      if (loss) throw loss;
    });
    // The step goes with its savepoint, but the locks stay.
    this.transaction.afterSavepointRollback(() => this.guardCommit());
  }

  private end(): Promise<unknown> | undefined {
    this.ended = true;
    return releaseAll(this.kept);
  }

  private assertOpen(): void {
    if (this.ended) throw new NotInTransactionError('The transaction ended while its lock was being taken.');
  }
}
