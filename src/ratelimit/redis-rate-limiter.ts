import { Inject, Injectable } from '@nestjs/common';
import { InvalidArgumentError, InvalidOptionsError } from '../core/errors.js';
import type { Id } from '../core/id.js';
import { quote } from '../core/quote.js';
import type { Charge } from './bucket.js';
import { Buckets } from './buckets.js';
import { Counts } from './counts.js';
import type { GuardedBucket, RateLimitResult, RateLimitRule } from './ratelimit.options.js';
import { decisive, type Verdict } from './verdict.js';

const MAX_LIMITS = 100;

type Limit = RateLimitRule | GuardedBucket;

/** One limit, the bucket of a guard, or a list of them. */
export type RateLimits = Limit | readonly Limit[];

/** Rate limits for any code. It also reads and resets the buckets of `RateLimit` guards. */
@Injectable()
export class RedisRateLimiter {
  constructor(
    @Inject(Buckets) private readonly buckets: Buckets,
    @Inject(Counts) private readonly counts: Counts,
  ) {}

  /** Charges every limit, or none if one refuses. A refusal is a result, not an error. */
  consume(key: Id, limits: RateLimits): Promise<RateLimitResult> {
    // Not async, which would cost each call two more promises.
    try {
      return this.counts.consume(this.chargesOf(key, limits), decisiveResult);
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** As `consume`, for limits that each have a key of their own. */
  async consumeAll(limits: readonly (Limit & { key: Id })[]): Promise<RateLimitResult> {
    const charges = listOf(limits).flatMap(({ key, ...limit }) => this.chargesOf(key, limit));
    return this.counts.consume(charges, decisiveResult);
  }

  /** What is left, and whether `consume` would be allowed. It charges nothing. */
  async peek(key: Id, limits: RateLimits): Promise<RateLimitResult> {
    return decisiveResult(await this.counts.peek(this.chargesOf(key, limits)));
  }

  /**
   * Gives the key its whole limit back and lifts its block, in every process. While Redis is unreachable it
   * resets only this process's own count, and resolves to false.
   */
  async reset(key: Id, limits: RateLimits): Promise<boolean> {
    const buckets = listOf(limits).flatMap((limit) =>
      isGuarded(limit)
        ? this.buckets.ofGuards(limit.bucket).map(({ bucket }) => bucket)
        : this.buckets.of(limit),
    );
    const confirmed = await Promise.all(
      buckets.map((bucket) => this.counts.reset(bucket, bucket.place(key))),
    );
    return confirmed.every(Boolean);
  }

  private chargesOf(key: Id, limits: RateLimits): Charge[] {
    const charges: Charge[] = [];
    for (const given of listOf(limits)) {
      if (isGuarded(given)) charges.push(...this.guardedCharges(key, given));
      else charges.push(this.buckets.of(given).charge(key, given.limit, given.cost ?? 1));
    }
    return charges;
  }

  private guardedCharges(key: Id, { bucket: name, cost }: GuardedBucket): Charge[] {
    return this.buckets.ofGuards(name).map(({ bucket, limit }) => {
      if (limit !== undefined) return bucket.charge(key, limit, cost ?? 1);
      throw new InvalidOptionsError(
        `RedisRateLimiter: the limit of the bucket ${quote(name)} depends on the request, so pass limit and window too`,
      );
    });
  }
}

const decisiveResult = (verdicts: Verdict[]): RateLimitResult => decisive(verdicts).result;

function isGuarded(limit: Limit): limit is GuardedBucket {
  return !('window' in limit) && !('limit' in limit) && 'bucket' in limit;
}

function listOf<Item extends Limit>(limits: Item | readonly Item[]): readonly Item[] {
  const list = (Array.isArray(limits) ? limits : [limits]) as readonly Item[];
  if (list.length > 0 && list.length <= MAX_LIMITS && list.every(isObject)) return list;
  throw new InvalidArgumentError(
    `Pass a limit such as { limit: 100, window: '1m' }, or a list of 1 to ${MAX_LIMITS}; got ${quote(limits)}`,
  );
}

function isObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null;
}
