import type { Charge } from './bucket.js';
import type { RateLimitResult } from './ratelimit.options.js';

/** What one limit says of a call. */
export interface Verdict {
  readonly charge: Charge;
  readonly result: RateLimitResult;
  /** Tells a refund which window was charged. */
  readonly mark?: number;
}

export function resultOf(
  { rule }: Charge,
  remaining: number,
  resetMs: number,
  retryAfterMs: number,
  degraded = false,
): RateLimitResult {
  return { allowed: retryAfterMs === 0, limit: rule.limit, remaining, resetMs, retryAfterMs, degraded };
}

export function isRefusal({ result }: Verdict): boolean {
  return !result.allowed;
}

/** The verdict that speaks for all: the longest refusal, or else the limit with least left. */
export function decisive(verdicts: readonly Verdict[]): Verdict {
  return verdicts.reduce((chosen, next) => {
    const longer = next.result.retryAfterMs - chosen.result.retryAfterMs;
    return (longer || chosen.result.remaining - next.result.remaining) > 0 ? next : chosen;
  });
}
