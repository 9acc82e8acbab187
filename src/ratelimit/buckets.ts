import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { InvalidOptionsError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { quote } from '../core/quote.js';
import { RedisLayer } from '../redis/redis-layer.js';
import { Bucket } from './bucket.js';
import { RuleSchema, type BucketSchema, type RateLimitRule } from './ratelimit.options.js';

const OPTION_NAMES = new Set(Object.keys(new RuleSchema()));

type Given = Partial<RateLimitRule>;

interface GuardedLimit {
  readonly bucket: Bucket;
  /** Missing where it depends on the request. */
  readonly limit?: number;
}

/** Finds the bucket that a call's options mean. */
@Injectable()
export class Buckets {
  private readonly guarded = new Map<string, Map<BucketSchema, GuardedLimit>>();
  private readonly checked = new LRUCache<string, Bucket>({ max: 1000 });
  private last?: { given: Given; bucket: Bucket };

  constructor(@Inject(RedisLayer) private readonly redis: RedisLayer) {}

  create(name: string, options: BucketSchema): Bucket {
    return new Bucket(this.redis, name, options);
  }

  /** Records a guard's limit, so that the limiter can find it by its bucket's name. */
  declare(name: string, options: BucketSchema, limit?: number): void {
    const bucket = this.create(name, options);
    this.guarded.getOrInsert(name, new Map()).set(options, { bucket, limit });
  }

  ofGuards(name: string): GuardedLimit[] {
    const limits = this.guarded.get(name);
    if (limits) return [...limits.values()];
    throw new InvalidOptionsError(
      `RedisRateLimiter: no guard of this app has the bucket ${quote(name)}, so pass its limit and window too`,
    );
  }

  /** Calls pass the same options again and again, often as a new literal, so each set is checked once. */
  of(given: Given): Bucket {
    for (const name in given) if (!OPTION_NAMES.has(name)) return this.check(given);
    if (this.last && isSameBucket(this.last.given, given)) return this.last.bucket;
    const { window, algorithm, block, onOutage, bucket: name } = given;
    // The name is last and has a mark of its own, since it may be any text.
    const text = [window, algorithm, block, onOutage, typeof name, name].join();
    let bucket = this.checked.get(text);
    if (!bucket) this.checked.set(text, (bucket = this.check(given)));
    this.last = { given: { window, algorithm, block, onOutage, bucket: name }, bucket };
    return bucket;
  }

  private check(given: Given): Bucket {
    const options = checkOptions(RuleSchema, given, 'RedisRateLimiter');
    return this.create(options.bucket ?? '', options);
  }
}

function isSameBucket(a: Given, b: Given): boolean {
  return (
    a.window === b.window &&
    a.bucket === b.bucket &&
    a.algorithm === b.algorithm &&
    a.block === b.block &&
    a.onOutage === b.onOutage
  );
}
