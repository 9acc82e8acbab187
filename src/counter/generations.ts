import { DROP, PAGE, PENDING, SEAL } from './lua/generated.js';
import type { Shards, ShardScript } from './shards.js';

const IDS_PER_SCRIPT = 500;

export type Sealing = [status: 'idle'] | [status: 'sealed' | 'leftover', label: string];

/** What one generation holds for the ids that were asked for. */
export interface Pending {
  readonly shard: number;
  readonly label: string;
  readonly amounts: Map<string, bigint>;
}

type Page = [status: 'gone'] | [status: 'page', history: string, cursor: string, fields: string[]];

interface Sealed {
  readonly shard: number;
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
  private readonly seals: ShardScript<{ shard: number; turnMs: number }, Sealing>;
  private readonly pages: ShardScript<Sealed & { cursor: string }, Page>;
  private readonly drops: ShardScript<Sealed, unknown>;
  private readonly reads: ShardScript<{ shard: number; ids: string[] }, Pending[]>;

  constructor(shards: Shards) {
    const open = shards.keys('open');
    const sealed = shards.keys('sealed');
    const turn = shards.keys('turn');
    this.seals = shards.script({
      script: SEAL,
      effect: 'repeatable',
      encode({ shard, turnMs }, { keys, args }) {
        keys.push(open(shard), sealed(shard), turn(shard));
        args.push(turnMs);
      },
      decode: (sealing: Sealing) => sealing,
    });
    this.pages = shards.script({
      script: PAGE,
      effect: 'read',
      batchSize: 1,
      encode({ shard, label, cursor }, { keys, args }) {
        keys.push(sealed(shard));
        args.push(label, cursor);
      },
      decode: (page: Page) => page,
    });
    this.drops = shards.script({
      script: DROP,
      effect: 'repeatable',
      batchSize: 1,
      encode({ shard, label }, { keys, args }) {
        keys.push(sealed(shard));
        args.push(label);
      },
      decode: (status) => status,
    });
    this.reads = shards.script({
      script: PENDING,
      effect: 'read',
      batchSize: IDS_PER_SCRIPT,
      weigh: ({ ids }) => ids.length,
      encode({ shard, ids }, { keys, args }) {
        keys.push(open(shard), sealed(shard));
        args.push(ids.join('\0'));
      },
      decode: (found: string[][], { shard }) =>
        found.map(([label, ...fields]) => ({ shard, label: label!, amounts: putAmounts(fields, new Map()) })),
    });
  }

  seal(shard: number, turnMs: number): Promise<Sealing> {
    return this.seals({ shard, turnMs });
  }

  /** All of a sealed generation, or undefined once another flusher has finished it. */
  async amounts(shard: number, label: string): Promise<Map<string, bigint> | undefined> {
    const amounts = new Map<string, bigint>();
    let cursor = '0';
    let history: string | undefined;
    do {
      const page = await this.pages({ shard, label, cursor });
      if (page[0] === 'gone') return undefined;
      // A cursor means nothing to a server that has restarted or taken over: going on would skip ids.
      if (page[1] !== (history ??= page[1])) return this.amounts(shard, label);
      cursor = page[2];
      putAmounts(page[3], amounts);
    } while (cursor !== '0');
    return amounts;
  }

  async drop(shard: number, label: string): Promise<void> {
    await this.drops({ shard, label });
  }

  pending(shard: number, ids: string[]): Promise<Pending[]> {
    return this.reads({ shard, ids });
  }
}
