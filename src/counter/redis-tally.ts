import type { CounterRank } from './counter-store.js';
import { RecordUnsupportedError } from './counter.errors.js';
import { incrementScript, type Increment } from './increments.js';
import { SCORE_ADD, SCORE_GET, SCORE_TOP } from './lua/generated.js';
import { ALL_SHARDS, homeOf, type Shards, type ShardScript } from './shards.js';
import type { Tally } from './tally.js';

const ROWS_PER_SCRIPT = 1000;

// Redis may print a large score with an exponent.
const toBigInt = (score: string): bigint => BigInt(Number(score));

/** Totals in Redis alone: a sorted set in each shard. An id never leaves its home, or it could not be ranked. */
export class RedisTally implements Tally {
  private readonly increments: ShardScript<Increment, boolean>;
  private readonly reads: ShardScript<{ shard: number; id: string }, bigint>;
  private readonly tops: ShardScript<{ shard: number; count: number }, CounterRank[]>;

  constructor(shards: Shards, visitorWindowMs: number) {
    const totals = shards.keys('totals');
    this.increments = incrementScript(shards, { script: SCORE_ADD, target: 'totals', visitorWindowMs });
    this.reads = shards.script({
      script: SCORE_GET,
      effect: 'read',
      mergeBy: ({ id }) => id,
      encode({ shard, id }, { keys, args }) {
        keys.push(totals(shard));
        args.push(id);
      },
      decode: toBigInt,
    });
    this.tops = shards.script({
      script: SCORE_TOP,
      effect: 'read',
      batchSize: ROWS_PER_SCRIPT,
      weigh: ({ count }) => count,
      mergeBy: ({ shard, count }) => `${shard}:${count}`,
      encode({ shard, count }, { keys, args }) {
        keys.push(totals(shard));
        args.push(count);
      },
      decode: (fields: string[]) =>
        fields.flatMap((id, at) => (at % 2 === 0 ? { id, total: toBigInt(fields[at + 1]!) } : [])),
    });
  }

  increment(id: string, amount: number, visitor: string | undefined): Promise<boolean> {
    return this.increments({ id, shard: homeOf(id), amount, visitor });
  }

  record(): Promise<boolean> {
    return Promise.reject(new RecordUnsupportedError("this counter has durability: 'redis'"));
  }

  read(id: string): Promise<bigint> {
    return this.reads({ shard: homeOf(id), id });
  }

  async top(count: number): Promise<CounterRank[]> {
    const tops = await Promise.all(ALL_SHARDS.map((shard) => this.tops({ shard, count })));
    return tops
      .flat()
      .sort((a, b) => Number(b.total - a.total))
      .slice(0, count);
  }

  flush(): Promise<void> {
    return Promise.resolve();
  }
}
