import type { RateLimitResult, RateLimits, RedisRateLimiter } from '../ratelimit/index.js';

function allow(limits: RateLimits): Promise<RateLimitResult> {
  const limit = Math.min(...[limits].flat().map((rule) => ('limit' in rule ? rule.limit : Infinity)));
  const result = { allowed: true, limit, remaining: limit, resetMs: 0, retryAfterMs: 0, degraded: false };
  return Promise.resolve(result);
}

/** A limiter that counts nothing. */
export function openLimiter(): Omit<RedisRateLimiter, never> {
  return {
    consume: (_key, limits) => allow(limits),
    consumeAll: allow,
    peek: (_key, limits) => allow(limits),
    reset: () => Promise.resolve(true),
  };
}
