import { HttpStatus } from '@nestjs/common';
import { RedisToolkitError, UsageError } from '../core/errors.js';
import type { RateLimitResult } from './ratelimit.options.js';

export function toSeconds(millis: number): number {
  return Math.ceil(millis / 1000);
}

/** A call is over its rate limit. HTTP 429. */
export class RateLimitedError extends RedisToolkitError<'RATE_LIMITED'> {
  /** Seconds until the same call may be allowed. */
  readonly retryAfter: number;

  constructor(
    readonly result: RateLimitResult,
    message = 'Too Many Requests',
  ) {
    super('RATE_LIMITED', HttpStatus.TOO_MANY_REQUESTS, message);
    this.retryAfter = toSeconds(result.retryAfterMs);
    Object.assign(this.getResponse(), { message, retryAfter: this.retryAfter });
  }
}

/** A guard cannot tell whom to count a call against. HTTP 500. */
export class RateLimitIdentityError extends UsageError<'RATE_LIMIT_NO_IDENTITY'> {
  constructor(message: string) {
    super('RATE_LIMIT_NO_IDENTITY', message);
  }
}
