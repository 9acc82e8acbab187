import { LRUCache } from 'lru-cache';
import type { Charge } from './bucket.js';
import type { Mode } from './redis-counts.js';
import { isRefusal, resultOf, type Verdict } from './verdict.js';

const MAX_KEYS = 50_000;
const DENIED_FOR_MS = 1000;

interface Window {
  used: number;
  endsAt: number;
  blockedUntil: number;
}

/** Decides by `onOutage` while Redis is unreachable. Past `MAX_KEYS`, the key least recently seen starts afresh. */
export class LocalCounts {
  // Bounded by size, since `max` would allocate it all in every process that never sees an outage.
  private readonly windows = new LRUCache<string, Window>({ maxSize: MAX_KEYS, sizeCalculation: () => 1 });

  charge(charges: readonly Charge[], mode: Mode): Verdict[] {
    const now = Math.floor(performance.now());
    const verdicts = charges.map((charge) => this.look(charge, mode, now));
    if (mode === 'look' || verdicts.some(isRefusal)) return verdicts;
    return verdicts.map((verdict) =>
      verdict.charge.rule.bucket.onOutage === 'local' ? this.take(verdict.charge, now) : verdict,
    );
  }

  refund({ charge, mark }: Verdict): void {
    const window = this.windows.get(charge.key);
    if (window && window.endsAt === mark) window.used -= charge.rule.cost;
  }

  reset(key: string): void {
    this.windows.delete(key);
  }

  private look(charge: Charge, mode: Mode, now: number): Verdict {
    const { bucket, limit, cost } = charge.rule;
    if (bucket.onOutage === 'allow') return { charge, result: resultOf(charge, limit, 0, 0, true) };
    if (bucket.onOutage === 'deny') {
      return { charge, result: resultOf(charge, 0, DENIED_FOR_MS, DENIED_FOR_MS, true) };
    }
    const window = this.windowOf(charge, now);
    const remaining = Math.max(limit - window.used, 0);
    const wait = cost > remaining ? window.endsAt - now : 0;
    if (wait > 0 && mode !== 'look' && window.blockedUntil <= now) window.blockedUntil = now + bucket.blockMs;
    const blocked = Math.max(window.blockedUntil - now, 0);
    const resetMs = Math.max(window.used > 0 ? window.endsAt - now : 0, blocked);
    return {
      charge,
      result: resultOf(charge, blocked ? 0 : remaining, resetMs, Math.max(wait, blocked), true),
    };
  }

  private take(charge: Charge, now: number): Verdict {
    const window = this.windowOf(charge, now);
    window.used += charge.rule.cost;
    const remaining = Math.max(charge.rule.limit - window.used, 0);
    return { charge, result: resultOf(charge, remaining, window.endsAt - now, 0, true), mark: window.endsAt };
  }

  private windowOf({ key, rule }: Charge, now: number): Window {
    let window = this.windows.get(key);
    if (!window) this.windows.set(key, (window = { used: 0, endsAt: 0, blockedUntil: 0 }));
    if (window.used === 0 || window.endsAt <= now) {
      window.used = 0;
      window.endsAt = now + rule.bucket.windowMs;
    }
    return window;
  }
}
