import type { Batcher } from '../redis/batcher.js';
import type { KeySpace } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { DROP, PAGE, PENDING, SEAL } from './lua/generated.js';

const IDS_PER_SCRIPT = 1000;

export type Sealing = [status: 'idle'] | [status: 'sealed' | 'leftover', label: string];

/** What one generation holds for the ids that were asked for. */
export interface Pending {
  readonly lane: number;
  readonly label: string;
  readonly amounts: Map<string, bigint>;
}

type Page = [status: 'gone'] | [status: 'page', history: string, cursor: string, fields: string[]];

interface Sealed {
  readonly lane: number;
  readonly label: string;
}

function putAmounts(fields: string[], amounts: Map<string, bigint>): Map<string, bigint> {
  for (let at = 0; at < fields.length; at += 2) {
    if (fields[at] !== '') amounts.set(fields[at]!, BigInt(fields[at + 1]!));
  }
  return amounts;
}

/** A counter's unflushed amounts in Redis. See `lua/lib/generation.lua`. */
export class Generations {
  readonly open: KeySpace;

  private readonly seals: Batcher<{ lane: number; turnMs: number }, Sealing, Sealing>;
  private readonly pages: Batcher<Sealed & { cursor: string }, Page, Page>;
  private readonly drops: Batcher<Sealed, unknown>;
  private readonly reads: Batcher<{ lane: number; ids: string[] }, Pending[], string[][]>;

  constructor(redis: RedisLayer, counter: string) {
    const open = (this.open = redis.keys('counter', counter, 'open'));
    const sealed = redis.keys('counter', counter, 'sealed');
    const turn = redis.keys('counter', counter, 'turn');
    this.seals = redis.batcher({
      script: SEAL,
      effect: 'repeatable',
      encode({ lane, turnMs }, { keys, args }) {
        keys.push(open.key(lane), sealed.key(lane), turn.key(lane));
        args.push(turnMs);
      },
      decode: (sealing) => sealing,
    });
    this.pages = redis.batcher({
      script: PAGE,
      effect: 'read',
      batchSize: 1,
      encode({ lane, label, cursor }, { keys, args }) {
        keys.push(sealed.key(lane));
        args.push(label, cursor);
      },
      decode: (page) => page,
    });
    this.drops = redis.batcher({
      script: DROP,
      effect: 'repeatable',
      batchSize: 1,
      encode({ lane, label }, { keys, args }) {
        keys.push(sealed.key(lane));
        args.push(label);
      },
      decode: (status) => status,
    });
    this.reads = redis.batcher({
      script: PENDING,
      effect: 'read',
      batchSize: IDS_PER_SCRIPT,
      weigh: ({ ids }) => ids.length,
      encode({ lane, ids }, { keys, args }) {
        keys.push(open.key(lane), sealed.key(lane));
        args.push(ids.length, ...ids);
      },
      decode: (found, { lane }) =>
        found.map(([label, ...fields]) => ({ lane, label: label!, amounts: putAmounts(fields, new Map()) })),
    });
  }

  seal(lane: number, turnMs: number): Promise<Sealing> {
    return this.seals.run(lane, { lane, turnMs });
  }

  /** All of a sealed generation, or undefined once another flusher has finished it. */
  async amounts(lane: number, label: string): Promise<Map<string, bigint> | undefined> {
    const amounts = new Map<string, bigint>();
    let cursor = '0';
    let history: string | undefined;
    do {
      const page = await this.pages.run(lane, { lane, label, cursor });
      if (page[0] === 'gone') return undefined;
      // A cursor means nothing to a server that has restarted or taken over: going on would skip ids.
      if (page[1] !== (history ??= page[1])) return this.amounts(lane, label);
      cursor = page[2];
      putAmounts(page[3], amounts);
    } while (cursor !== '0');
    return amounts;
  }

  async drop(lane: number, label: string): Promise<void> {
    await this.drops.run(lane, { lane, label });
  }

  pending(lane: number, ids: string[]): Promise<Pending[]> {
    return this.reads.run(lane, { lane, ids });
  }
}
