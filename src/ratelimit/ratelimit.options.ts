import { IsIn, IsOptional } from 'class-validator';
import type { Duration } from '../core/duration.js';
import { Is, IsDuration, isPrintable } from '../core/options.js';

const ALGORITHMS = ['fixed-window', 'sliding-window', 'token-bucket'] as const;
const OUTAGE_RULES = ['local', 'allow', 'deny'] as const;

/** The largest limit or cost, which is also the largest integer that a `RateLimit` header may hold. */
export const MAX_AMOUNT = 999_999_999_999_999;

/** How calls are counted. */
export type RateLimitAlgorithm = (typeof ALGORITHMS)[number];

/** What decides while Redis is unreachable: a fixed window in each process, or always yes, or always no. */
export type RateLimitOutageRule = (typeof OUTAGE_RULES)[number];

/** The options that guards and `RedisRateLimiter` have in common. */
export interface RateLimitBucketOptions {
  /** Limits with the same bucket, window and algorithm share one count for each key. */
  bucket?: string;
  /** Default `'fixed-window'`. */
  algorithm?: RateLimitAlgorithm;
  /** After a breach, the key is refused for this long. Calls during the block do not extend it. */
  block?: Duration;
  /** Default `'local'`. */
  onOutage?: RateLimitOutageRule;
}

/** One limit, for `RedisRateLimiter`. */
export interface RateLimitRule extends RateLimitBucketOptions {
  /** How much a key may use in one window. */
  limit: number;
  /** How long the limit is for, with its unit, such as `'1m'`. */
  window: Duration;
  /** How much this call uses. Default 1. */
  cost?: number;
}

/** Stands for the limits that this app's guards have on a bucket. */
export interface GuardedBucket {
  /** The `bucket` that the guards were given. */
  bucket: string;
  /** How much this call uses. Default 1. */
  cost?: number;
}

/** What a limit says of a call. Of several limits, it is the longest refusal, or else the one with least left. */
export interface RateLimitResult {
  readonly allowed: boolean;
  readonly limit: number;
  readonly remaining: number;
  /** Milliseconds until the whole limit is available again. */
  readonly resetMs: number;
  /** Milliseconds until the same call may be allowed; 0 if it was. */
  readonly retryAfterMs: number;
  /** Redis was unreachable, so `onOutage` decided. */
  readonly degraded: boolean;
}

export const AMOUNT = `a whole number from 0 to ${MAX_AMOUNT}`;

export function isAmount(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0 && (value as number) <= MAX_AMOUNT;
}

export const IsAlgorithm = (): PropertyDecorator => IsIn(ALGORITHMS);
export const IsOutageRule = (): PropertyDecorator => IsIn(OUTAGE_RULES);

export function IsName(): PropertyDecorator {
  return Is('text of 1 to 200 printable characters', (value) => isPrintable(value, 200));
}

export class BucketSchema {
  @IsOptional()
  @IsName()
  bucket?: string;

  @IsDuration()
  window!: Duration;

  @IsAlgorithm()
  algorithm: RateLimitAlgorithm = 'fixed-window';

  @IsOptional()
  @IsDuration({ min: '0ms' })
  block?: Duration;

  @IsOutageRule()
  onOutage: RateLimitOutageRule = 'local';
}

export class RuleSchema extends BucketSchema {
  // Each call checks these two itself, since they may differ every time.
  @IsOptional()
  limit?: number;

  @IsOptional()
  cost?: number;
}
