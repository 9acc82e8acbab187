import { HttpStatus } from '@nestjs/common';
import { RedisToolkitError, UsageError } from '../core/errors.js';

/** A loader did not answer within `loadTimeout`. HTTP 503. */
export class CacheLoadTimeoutError extends RedisToolkitError<'CACHE_LOAD_TIMEOUT'> {
  constructor(subject: string, millis: number) {
    const message = `${subject}: the loader did not answer within ${millis} ms (loadTimeout)`;
    super('CACHE_LOAD_TIMEOUT', HttpStatus.SERVICE_UNAVAILABLE, message);
  }
}

/** More loads wait for their turn than the loader gets through. HTTP 503. */
export class CacheOverloadedError extends RedisToolkitError<'CACHE_OVERLOADED'> {
  constructor(subject: string) {
    const message = `${subject}: too many loads are waiting. Add loadMany, or raise concurrency.`;
    super('CACHE_OVERLOADED', HttpStatus.SERVICE_UNAVAILABLE, message);
  }
}

/** A loader returned something that a hit could not give back. */
export class UncacheableValueError extends UsageError<'UNCACHEABLE_VALUE'> {
  constructor(subject: string, reason: string) {
    super('UNCACHEABLE_VALUE', `${subject}: ${reason}`);
  }
}
