import type { Batcher } from '../redis/batcher.js';
import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { CountTooLargeError, RecordUnsupportedError } from './counter.errors.js';
import { ALL_LANES } from './flusher.js';
import { incrementBatcher, type Increment } from './increments.js';
import { SCORE_ADD, SCORE_GET, SCORE_TOP } from './lua/generated.js';
import type { Tally } from './tally.js';

/** Totals in Redis alone: a sorted set in each lane. */
export class RedisTally implements Tally {
  private readonly increments: Batcher<Increment, boolean, string>;
  private readonly reads: Batcher<string, bigint, string>;
  private readonly tops: Batcher<{ lane: number; count: number }, { id: string; total: bigint }[], string[]>;

  constructor(counter: string, visitorWindowMs: number, redis: RedisLayer) {
    const totals = redis.keys('counter', counter, 'totals');
    this.increments = incrementBatcher<Increment, string>(redis, {
      counter,
      script: SCORE_ADD,
      target: totals,
      visitorWindowMs,
      onRefusal: (_tooLarge, { id }) => Promise.reject(new CountTooLargeError(id)),
    });
    this.reads = redis.batcher({
      script: SCORE_GET,
      effect: 'read',
      mergeBy: (id) => id,
      encode(id, { keys, args }) {
        keys.push(totals.key(laneOf(id)));
        args.push(id);
      },
      decode: toBigInt,
    });
    this.tops = redis.batcher({
      script: SCORE_TOP,
      effect: 'read',
      batchSize: 1000,
      weigh: ({ count }) => count,
      encode({ lane, count }, { keys, args }) {
        keys.push(totals.key(lane));
        args.push(count);
      },
      decode: (fields) =>
        fields.flatMap((id, at) => (at % 2 === 0 ? { id, total: toBigInt(fields[at + 1]!) } : [])),
    });
  }

  increment(id: string, amount: number, visitor: string | undefined): Promise<boolean> {
    const lane = laneOf(id);
    return this.increments.run(lane, { id, lane, amount, visitor });
  }

  record(): Promise<boolean> {
    return Promise.reject(new RecordUnsupportedError("this counter has durability: 'redis'"));
  }

  read(id: string): Promise<bigint> {
    return this.reads.run(laneOf(id), id);
  }

  async top(count: number): Promise<{ id: string; total: bigint }[]> {
    const lanes = await Promise.all(ALL_LANES.map((lane) => this.tops.run(lane, { lane, count })));
    return lanes
      .flat()
      .sort((a, b) => Number(b.total - a.total))
      .slice(0, count);
  }

  flush(): Promise<void> {
    return Promise.resolve();
  }
}

// Redis may print a large score with an exponent.
function toBigInt(score: string): bigint {
  return BigInt(Number(score));
}
