export type { FromRequest, RateLimitOptions } from './guard/guard.options.js';
export { RateLimit, type RateLimitGuardType } from './guard/rate-limit.js';
export { SkipRateLimit } from './guard/skip-rate-limit.js';
export { RateLimitedError, RateLimitIdentityError } from './ratelimit.errors.js';
export type {
  GuardedBucket,
  RateLimitAlgorithm,
  RateLimitBucketOptions,
  RateLimitOutageRule,
  RateLimitResult,
  RateLimitRule,
} from './ratelimit.options.js';
export { RedisRateLimiter, type RateLimits } from './redis-rate-limiter.js';
