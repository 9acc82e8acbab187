import { LRUCache } from 'lru-cache';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Listener } from '../redis/subscriber.js';
import type { Charge } from './bucket.js';
import { resultOf, type Verdict } from './verdict.js';

const MAX_KEYS = 10_000;

// Bounds the harm of a message that never arrives, as on a connection that has gone silent.
const TRUSTED_FOR_MS = 1000;

/** Remembers which keys Redis has refused, for as long as this process would hear of their reset. */
export class Refusals implements Listener {
  /** Changes whenever a refusal that is still on its way here may be out of date. */
  version = 0;

  private readonly known = new LRUCache<string, { verdict: Verdict; at: number }>({ max: MAX_KEYS });
  private listening = false;
  private live = false;

  constructor(
    private readonly redis: RedisLayer,
    private readonly channel: string,
  ) {}

  /** The refusals among these charges, if there are any. */
  recall(charges: readonly Charge[]): Verdict[] | undefined {
    if (this.known.size === 0) return undefined;
    let verdicts: Verdict[] | undefined;
    for (const charge of charges) {
      const verdict = this.recallOne(charge);
      if (verdict) (verdicts ??= []).push(verdict);
    }
    return verdicts;
  }

  /** `version` is the one from before Redis was asked. */
  remember(verdict: Verdict, version: number): void {
    if (!this.listening) {
      this.listening = true;
      this.redis.listen(this.channel, this);
    }
    if (this.live && version === this.version) {
      this.known.set(verdict.charge.key, { verdict, at: performance.now() });
    }
  }

  forget(key: string): void {
    this.version++;
    this.known.delete(key);
  }

  onMessage(key: string): void {
    this.forget(key);
  }

  onStatus(live: boolean): void {
    this.live = live;
    this.version++;
    this.known.clear();
  }

  private recallOne(charge: Charge): Verdict | undefined {
    const entry = this.known.get(charge.key);
    // A higher limit or a lower cost may still fit.
    if (entry?.verdict.charge.rule.json !== charge.rule.json) return undefined;
    const { remaining, resetMs, retryAfterMs } = entry.verdict.result;
    const age = Math.ceil(performance.now() - entry.at);
    if (age >= Math.min(retryAfterMs, TRUSTED_FOR_MS)) {
      this.known.delete(charge.key);
      return undefined;
    }
    return { charge, result: resultOf(charge, remaining, Math.max(resetMs - age, 0), retryAfterMs - age) };
  }
}
