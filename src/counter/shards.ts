import { LRUCache } from 'lru-cache';
import type { Operation } from '../redis/operation.js';
import { laneOf, LANES } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';

// Part of the stored format. Few enough that a read looks in all, so nobody has to be told which ids are hot.
const SHARDS = 4;

const HOT_CALLS_PER_BATCH = 8;
const MAX_HOT_IDS = 100;

export const ALL_SHARDS = Array.from({ length: SHARDS }, (_, shard) => shard);

export function homeOf(id: string): number {
  return laneOf(id) % SHARDS;
}

/** Runs a call in the batch of its shard. */
export type ShardScript<Call, Result> = (call: Call) => Promise<Awaited<Result>>;

/** One counter's part of Redis: four lanes, evenly spaced over a Cluster's slots. */
export class Shards {
  private readonly lanes: number[];

  constructor(
    private readonly redis: RedisLayer,
    private readonly counter: string,
  ) {
    this.lanes = ALL_SHARDS.map((shard) => (laneOf(counter) + (shard * LANES) / SHARDS) % LANES);
  }

  keys(kind: string): (shard: number, id?: string) => string {
    const keys = this.redis.keys('counter', this.counter, kind);
    return (shard, id) => keys.key(this.lanes[shard]!, id);
  }

  script<Call extends { readonly shard: number }, Result, Reply>(
    operation: Operation<Call, Result, Reply>,
  ): ShardScript<Call, Result> {
    const batcher = this.redis.batcher(operation);
    return (call) => batcher.run<Awaited<Result>>(this.lanes[call.shard]!, call);
  }
}

/** Chooses the shard for an increment. An id stays at home, and moves on after each batch in which it was hot. */
export class HotIds {
  private readonly moved = new LRUCache<string, number>({ max: MAX_HOT_IDS });

  shardFor(id: string): number {
    return this.moved.peek(id) ?? homeOf(id);
  }

  /** One batch has `calls` increments of the id, in `shard`. */
  observe(id: string, shard: number, calls: number): void {
    if (calls >= HOT_CALLS_PER_BATCH) this.moved.set(id, (shard + 1) % SHARDS);
  }

  /** Sends every id home. One that is still hot moves again. */
  coolDown(): void {
    this.moved.clear();
  }
}
