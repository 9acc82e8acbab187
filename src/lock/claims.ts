import { isOutage, OutcomeUnknownError, RedisUnavailableError } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';
import { Roster } from '../core/roster.js';
import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { Claim, FORGOTTEN } from './claim.js';
import type { LockRequest } from './lock-request.js';
import type { Answer, LockScripts } from './lock-scripts.js';
import { LockLostError, LockNotReplicatedError } from './lock.errors.js';
import { Watchdog } from './watchdog.js';

// A waiter keeps its place for three times as long (acquire.lua).
const POLL_MS = 1000;
const DEAF_POLL_MS = 50;
const MAX_LATE_ANSWERS = 3;
const SHUT_DOWN = 'the app has shut down';

/** Everything that this process holds or waits for in Redis. */
export class Claims {
  private readonly open = new Roster<Claim>();
  /** The claims that were not granted at once, by number. */
  private readonly queued = new Map<number, Claim>();
  private readonly watchdog = new Watchdog(this.open, this);
  private readonly idStart: string;
  private made = 0;
  private inbox: 'unopened' | 'deaf' | 'live' = 'unopened';
  private closed = false;

  constructor(
    private readonly redis: RedisLayer,
    private readonly scripts: LockScripts,
  ) {
    this.idStart = `${redis.clientId}.`;
  }

  get isIdle(): boolean {
    return this.open.list().every(({ state }) => state === 'lost' || state === 'stranded');
  }

  /**
   * Hands `finish` the claim, or null when the key is busy. Whatever goes wrong, nothing stays behind in Redis.
   * A free key costs a single promise, since promises are much of a lock's price.
   */
  acquire<Result>(
    key: string,
    request: LockRequest,
    waits: boolean,
    finish: (claim: Claim | null) => Result,
  ): Promise<Result> {
    if (this.closed) return Promise.reject(new RedisUnavailableError(SHUT_DOWN));
    const number = ++this.made;
    const claim = new Claim(number, this.idStart + String(number), key, laneOf(key), request.terms, waits);
    this.open.add(claim);
    const askedAt = performance.now();
    return this.scripts.acquire(
      claim,
      (answer) => {
        if (typeof answer === 'number' && claim.terms.replicas === 0 && !this.closed) {
          if (this.grant(claim, answer, askedAt)) return finish(claim);
        }
        return this.pursue(claim, request, askedAt, () => answer).then(finish);
      },
      (error: unknown) =>
        this.pursue(claim, request, askedAt, () => this.askAgain(claim, error)).then(finish),
    );
  }

  /** Rejects if the lock is lost. With no lease, it only asks. */
  async renew(claim: Claim, leaseMs = claim.terms.leaseMs): Promise<void> {
    const askedAt = performance.now();
    const held = !claim.check() && (await this.scripts.renew(claim, leaseMs));
    // A release may have overtaken the renewal, and then its answer means nothing.
    if (claim.state === 'held' && !claim.check()) {
      if (!held) claim.lose(FORGOTTEN);
      else if (leaseMs > 0) {
        claim.extend(askedAt);
        this.watchdog.watch(claim);
      }
    }
    if (claim.loss) throw claim.loss;
  }

  async replicate(claim: Claim, replicas: number): Promise<void> {
    const reached = await this.redis.waitForReplicas(claim.lane, replicas);
    if (reached < replicas) throw new LockNotReplicatedError(claim.key, reached, replicas);
    // The master that counted its replicas may not be the one that gave the lock.
    await this.renew(claim, 0);
  }

  /** Never rejects: while Redis cannot be told, the watchdog tries again. A loss is left in `claim.loss`. */
  end(claim: Claim): Promise<void> {
    if (claim.state === 'ending') return Promise.resolve();
    const believedHeld = claim.state === 'held' && !claim.check();
    claim.state = 'ending';
    return this.scripts.release(
      claim,
      (held) => {
        this.open.delete(claim);
        if (believedHeld && !held) claim.lose(FORGOTTEN);
      },
      (error) => {
        if (isOutage(error) && !this.closed) {
          claim.state = 'stranded';
          this.open.add(claim);
          this.watchdog.retrySoon();
        } else {
          this.open.delete(claim);
          if (!isOutage(error)) backgroundFailed({ task: 'Releasing a lock', error });
        }
      },
    );
  }

  /** Tells holders and waiters, and gives everything back. */
  async close(): Promise<void> {
    this.closed = true;
    this.watchdog.stop();
    const endings = this.open.list().map((claim) => {
      if (claim.state === 'held') claim.lose(SHUT_DOWN);
      // Its request may be on its way still, behind this release.
      if (claim.state === 'asking') claim.unsure = !claim.wake;
      claim.wake?.();
      return this.end(claim);
    });
    await Promise.all(endings);
  }

  private async pursue(
    claim: Claim,
    request: LockRequest,
    askedAt: number,
    firstAnswer: () => Answer | Promise<Answer>,
  ): Promise<Claim | null> {
    let answer: Answer | undefined;
    this.queued.set(claim.number, claim);
    try {
      answer = await firstAnswer();
      const pauseMs = await this.accept(claim, answer, askedAt);
      if (pauseMs !== undefined) await this.queue(claim, request, pauseMs, askedAt);
      if (claim.state === 'held') {
        if (claim.terms.replicas > 0) await this.replicate(claim, claim.terms.replicas);
        return claim;
      }
    } catch (error) {
      await this.withdraw(claim, answer);
      throw error;
    } finally {
      this.queued.delete(claim.number);
    }
    await this.withdraw(claim, answer);
    return null;
  }

  /** Takes the lock if the answer gives it. Resolves to how long to pause if the claim is in the queue. */
  private async accept(claim: Claim, answer: Answer, askedAt: number): Promise<number | undefined> {
    for (let late = 1; typeof answer === 'number'; late++) {
      if (this.grant(claim, answer, askedAt)) return undefined;
      if (late === MAX_LATE_ANSWERS)
        throw new LockLostError(claim.key, 'its lease ended before Redis answered');
      askedAt = performance.now();
      answer = await this.ask(claim);
    }
    return answer === 'busy' ? undefined : answer[1];
  }

  private grant(claim: Claim, token: number, askedAt: number): boolean {
    if (this.closed) throw new RedisUnavailableError(SHUT_DOWN);
    if (!claim.grant(token, askedAt)) return false;
    this.watchdog.watch(claim);
    return true;
  }

  private ask(claim: Claim): Promise<Answer> {
    return this.scripts.acquire(claim).catch((error: unknown) => this.askAgain(claim, error));
  }

  /** Asking twice is harmless, so a lost reply need not fail the call while Redis is there to ask. */
  private askAgain(claim: Claim, error: unknown): Promise<Answer> {
    if (!(error instanceof OutcomeUnknownError)) throw error;
    claim.unsure = true;
    if (this.redis.isDown(claim.lane)) throw error;
    return this.scripts.acquire(claim);
  }

  private async queue(claim: Claim, request: LockRequest, pauseMs: number, joinedAt: number): Promise<void> {
    this.openInbox();
    // A lease that is handed over can only be dated from `joinedAt`. After a long wait, asking dates it afresh.
    const offersUntil = joinedAt + Math.min(claim.terms.leaseMs / 20, POLL_MS);
    for (;;) {
      const pollMs = this.inbox === 'live' ? POLL_MS : DEAF_POLL_MS;
      if (claim.offer === undefined && !(await request.pause(Math.min(pauseMs, pollMs), claim))) return;
      if (this.closed) throw new RedisUnavailableError(SHUT_DOWN);
      const askedAt = performance.now();
      if (claim.offer && askedAt < offersUntil && this.grant(claim, claim.offer, joinedAt)) return;

      claim.offer = undefined;
      const next = await this.accept(claim, await this.ask(claim), askedAt);
      if (next === undefined) return;
      pauseMs = next;
    }
  }

  private async withdraw(claim: Claim, firstAnswer: Answer | undefined): Promise<void> {
    if (claim.unsure || (firstAnswer !== undefined && firstAnswer !== 'busy')) await this.end(claim);
    else this.open.delete(claim);
  }

  /** An app whose locks are never contended needs no pub/sub connection. */
  private openInbox(): void {
    if (this.inbox !== 'unopened') return;
    this.inbox = 'deaf';
    this.redis.listen(this.scripts.channel, {
      onMessage: (message) => {
        const [number, token = 0] = message.split(' ').map(Number);
        // The message may overtake the answer that tells a claim that it has to wait.
        const claim = this.queued.get(number!) ?? this.open.list().find((each) => each.number === number);
        if (claim?.state !== 'asking') return;
        claim.offer = token;
        claim.wake?.();
      },
      onStatus: (live) => {
        this.inbox = live ? 'live' : 'deaf';
        for (const claim of this.queued.values()) claim.wake?.();
      },
    });
  }
}
