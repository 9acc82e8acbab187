import type { Member } from '../core/roster.js';
import type { Sleeper } from './lock-request.js';
import { LockLostError } from './lock.errors.js';
import { lockLost } from './lock.events.js';
import type { Terms } from './terms.js';

// The holder must give up before Redis does, though timers fire late and clocks run at different rates.
const TRUSTED_SHARE = 0.98;

export const FORGOTTEN = 'Redis no longer has it';

/** One holder or waiter of one key in Redis. Re-entry shares it, so Redis sees one acquire and one release. */
export class Claim implements Sleeper, Member {
  /** `stranded` has ended here, but Redis has yet to hear of it. */
  state: 'asking' | 'held' | 'lost' | 'ending' | 'stranded' = 'asking';
  slot = -1;
  token = 0;
  /** When the lock was known to be ours. Like all times here, it is on the local monotonic clock. */
  heldSince = 0;
  validUntil = 0;
  renewAt = Infinity;
  warnAt = Infinity;
  /** A request got no answer and may yet reach Redis. */
  unsure = false;
  /** A message said that its turn has come: the token, or 0 if it must ask. */
  offer?: number;
  wake?: () => void;
  loss?: LockLostError;
  lossListeners?: Set<AbortController>;

  constructor(
    readonly number: number,
    readonly id: string,
    readonly key: string,
    readonly lane: number,
    readonly terms: Terms,
    readonly waits: boolean,
  ) {}

  /** The lease began in Redis no earlier than `askedAt`. False if it may have ended, as after a long pause. */
  grant(token: number, askedAt: number): boolean {
    const now = performance.now();
    this.extend(askedAt);
    if (now >= this.validUntil) return false;
    this.state = 'held';
    this.token = token;
    this.heldSince = now;
    this.warnAt = now + this.terms.warnAfterMs;
    return true;
  }

  extend(askedAt: number): void {
    const { leaseMs, watchdog } = this.terms;
    this.validUntil = Math.max(this.validUntil, askedAt + leaseMs * TRUSTED_SHARE);
    if (watchdog) this.renewAt = askedAt + leaseMs / 3;
  }

  /** Why the lock is lost, if it is. It reads the clock, because a blocked event loop runs no timer. */
  check(): LockLostError | undefined {
    if (this.state === 'held' && performance.now() >= this.validUntil) this.lose('its lease ended');
    return this.loss;
  }

  lose(reason: string): void {
    if (this.loss) return;
    if (this.state === 'held') this.state = 'lost';
    this.loss = new LockLostError(this.key, reason);
    lockLost({ key: this.key, token: this.token, reason });
    for (const listener of this.lossListeners ?? []) listener.abort(this.loss);
  }
}
