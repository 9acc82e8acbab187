import { outsideCaller } from '../core/outside-caller.js';
import type { Roster } from '../core/roster.js';
import type { Claim } from './claim.js';
import { lockHeldLong } from './lock.events.js';

const RETRY_MS = 250;

/** What the watchdog asks for when a claim is due. */
interface Upkeep {
  renew(claim: Claim): Promise<void>;
  end(claim: Claim): Promise<unknown>;
}

/** Renews, expires and clears away the claims of a process, all with one timer. */
export class Watchdog {
  private timer?: NodeJS.Timeout;
  private dueAt = Infinity;

  constructor(
    private readonly claims: Roster<Claim>,
    private readonly upkeep: Upkeep,
  ) {}

  /** Call it when a claim's times have changed. It costs nothing unless that claim is the next one due. */
  watch(claim: Claim): void {
    this.wakeAt(Math.min(claim.renewAt, claim.validUntil, claim.warnAt));
  }

  retrySoon(): void {
    this.wakeAt(performance.now() + RETRY_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.dueAt = -Infinity;
  }

  private wakeAt(time: number): void {
    if (time >= this.dueAt) return;
    this.dueAt = time;
    clearTimeout(this.timer);
    this.timer = outsideCaller(() => setTimeout(this.tick, Math.max(1, time - performance.now())).unref());
  }

  private readonly tick = (): void => {
    this.dueAt = Infinity;
    const now = performance.now();
    for (const claim of this.claims.list()) {
      if (claim.state === 'stranded') void this.upkeep.end(claim);
      else if (claim.state === 'held' && !claim.check()) this.tend(claim, now);
      // Nobody need release a lost lock, and a fixed lease is often left to end by itself.
      if (claim.state === 'lost') this.claims.delete(claim);
    }
  };

  private tend(claim: Claim, now: number): void {
    if (now >= claim.warnAt) {
      claim.warnAt = Infinity;
      lockHeldLong({ key: claim.key, token: claim.token, heldMs: Math.round(now - claim.heldSince) });
    }
    // Renewing a little early gathers locks that were taken at different times into one batch.
    if (now >= claim.renewAt - claim.terms.leaseMs / 12) {
      claim.renewAt = Infinity;
      this.upkeep.renew(claim).catch(() => {
        claim.renewAt = performance.now() + Math.min(RETRY_MS, claim.terms.leaseMs / 10);
        if (claim.state === 'held') this.watch(claim);
      });
    }
    this.watch(claim);
  }
}
