import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ThrottlerStorage } from '@nestjs/throttler';
import { toMillis, type Duration } from '../../core/duration.js';
import { InvalidOptionsError } from '../../core/errors.js';
import { Lifecycle } from '../../core/lifecycle.js';
import { checkOptions } from '../../core/options.js';
import type { RedisSource } from '../../redis/clients.js';
import { RedisLayer } from '../../redis/redis-layer.js';
import { RedisToolkitSchema } from '../../toolkit.options.js';
import { Buckets } from '../buckets.js';
import { Counts } from '../counts.js';
import { toSeconds } from '../ratelimit.errors.js';
import {
  IsAlgorithm,
  IsOutageRule,
  MAX_AMOUNT,
  type RateLimitAlgorithm,
  type RateLimitBucketOptions,
  type RateLimitOutageRule,
} from '../ratelimit.options.js';
import type { Verdict } from '../verdict.js';

type ThrottlerRecord = Awaited<ReturnType<ThrottlerStorage['increment']>>;

/** Options of `RedisThrottlerStorage`. */
export interface RedisThrottlerStorageOptions extends Pick<RateLimitBucketOptions, 'algorithm' | 'onOutage'> {
  /** Starts every Redis key. Default `'throttler'`. */
  prefix?: string;
  /** Bounds each exchange with Redis. Default `'1s'`. */
  timeout?: Duration;
}

class StorageSchema extends RedisToolkitSchema {
  override prefix = 'throttler';

  @IsAlgorithm()
  algorithm: RateLimitAlgorithm = 'fixed-window';

  @IsOutageRule()
  onOutage: RateLimitOutageRule = 'local';
}

/** What lasts from an app's start to its shutdown. */
interface Session {
  readonly lifecycle: Lifecycle;
  readonly redis: RedisLayer;
  readonly buckets: Buckets;
  readonly counts: Counts;
}

/**
 * A storage for `@nestjs/throttler`. It needs no other module, and closes its own connection with the app.
 *
 * @example `ThrottlerModule.forRoot({ throttlers, storage: new RedisThrottlerStorage(redisUrl) })`
 */
export class RedisThrottlerStorage implements ThrottlerStorage, OnModuleInit, OnApplicationShutdown {
  private readonly options: StorageSchema;
  private session: Session;

  /** `redis` is a URL, or an ioredis client whose settings are copied and which is never changed or closed. */
  constructor(redis: RedisSource, options: RedisThrottlerStorageOptions = {}) {
    this.options = checkOptions(StorageSchema, { ...options, redis }, 'RedisThrottlerStorage');
    if (!this.options.redis) {
      throw new InvalidOptionsError('RedisThrottlerStorage: pass a Redis URL or an ioredis client');
    }
    this.session = this.open();
  }

  async increment(
    key: string,
    ttl: number,
    limit: number,
    blockDuration: number,
    name: string,
  ): Promise<ThrottlerRecord> {
    const { algorithm, onOutage } = this.options;
    const window = durationOf(ttl, 1);
    const block = blockDuration === ttl ? window : durationOf(blockDuration, 0);
    const bucket = this.session.buckets.of({
      bucket: `throttler.${name}`,
      window,
      block,
      algorithm,
      onOutage,
    });
    const whole = Math.min(Math.max(Math.floor(limit), 0), MAX_AMOUNT);
    return await this.session.counts.consume([bucket.charge(key, whole, 1)], recordOf);
  }

  onModuleInit(): Promise<void> {
    // A storage made in a module's decorator outlives its app, as when each test starts a new one.
    if (this.session.lifecycle.stopping.aborted) this.session = this.open();
    return this.session.redis.onModuleInit();
  }

  onApplicationShutdown(): Promise<void> {
    return this.session.lifecycle.onApplicationShutdown();
  }

  private open(): Session {
    const { redis: source, prefix, timeout } = this.options;
    const lifecycle = new Lifecycle();
    const redis = new RedisLayer({ source: source!, prefix, timeoutMs: toMillis(timeout) }, lifecycle);
    return { lifecycle, redis, buckets: new Buckets(redis), counts: new Counts(redis) };
  }
}

function recordOf([verdict]: Verdict[]): ThrottlerRecord {
  const { allowed, limit, remaining, resetMs, retryAfterMs } = verdict!.result;
  return {
    totalHits: allowed ? limit - remaining : limit + 1,
    timeToExpire: toSeconds(resetMs),
    isBlocked: !allowed,
    timeToBlockExpire: toSeconds(retryAfterMs),
  };
}

/** The throttler takes any number of milliseconds, fractions and 0 included. */
function durationOf(millis: number, least: number): Duration {
  return `${Math.max(Math.ceil(millis), least)}ms`;
}
