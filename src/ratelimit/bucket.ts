import { toMillis } from '../core/duration.js';
import { InvalidArgumentError } from '../core/errors.js';
import type { Id } from '../core/id.js';
import { quote } from '../core/quote.js';
import { laneOf, type KeySpace } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { keyText } from './key.js';
import { AMOUNT, isAmount, type BucketSchema, type RateLimitOutageRule } from './ratelimit.options.js';

/** A bucket with the amounts of one call. */
interface Rule {
  readonly bucket: Bucket;
  readonly limit: number;
  readonly cost: number;
  /** As `lua/lib/rules.lua` reads it. */
  readonly json: string;
}

/** Where one key's count is. */
export interface Place {
  readonly id: string;
  readonly lane: number;
  /** The Redis key, which also names the count in this process's memory. */
  readonly key: string;
}

/** One limit of one call. */
export interface Charge extends Place {
  readonly rule: Rule;
}

/**
 * The counts of one name, window and algorithm. The limit is no part of their keys, so a caller whose limit
 * changes keeps its count.
 */
export class Bucket {
  readonly windowMs: number;
  readonly blockMs: number;
  readonly onOutage: RateLimitOutageRule;

  private readonly counts: KeySpace;
  private readonly blocks: KeySpace;
  private lastRule?: Rule;

  constructor(
    redis: RedisLayer,
    readonly name: string,
    readonly options: BucketSchema,
  ) {
    this.windowMs = toMillis(options.window);
    this.blockMs = toMillis(options.block ?? '0ms');
    this.onOutage = options.onOutage;
    const kind = `${options.algorithm.charAt(0)}${this.windowMs}`;
    this.counts = redis.keys('ratelimit', name, kind);
    this.blocks = redis.keys('ratelimit', name, `${kind}-block`);
  }

  place(key: Id): Place {
    const id = keyText(key);
    const lane = laneOf(id);
    return { id, lane, key: this.counts.key(lane, id) };
  }

  charge(of: Id, limit: number, cost: number): Charge {
    const { id, lane, key } = this.place(of);
    return { id, lane, key, rule: this.rule(limit, cost) };
  }

  blockKey({ lane, id }: Place): string {
    return this.blocks.key(lane, id);
  }

  rule(limit: number, cost: number): Rule {
    if (this.lastRule && this.lastRule.limit === limit && this.lastRule.cost === cost) return this.lastRule;
    if (!isAmount(limit)) throw new InvalidArgumentError(`limit must be ${AMOUNT}; got ${quote(limit)}`);
    if (!isAmount(cost)) throw new InvalidArgumentError(`cost must be ${AMOUNT}; got ${quote(cost)}`);
    const json = JSON.stringify([this.options.algorithm, limit, `${this.windowMs}`, `${cost}`, this.blockMs]);
    return (this.lastRule = { bucket: this, limit, cost, json });
  }
}
