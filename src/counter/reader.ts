import { chunks } from '../core/chunks.js';
import { isOutage } from '../core/errors.js';
import { Grouper } from '../core/grouper.js';
import type { CounterStore } from './counter-store.js';
import type { Generations, Pending } from './generations.js';
import { Mark, parseLabel } from './mark.js';
import { ALL_SHARDS } from './shards.js';

const IDS_PER_QUERY = 500;

// While one waits for Redis, another can be in SQL. More would take all of the store's default pool.
const QUERIES_AT_ONCE = 3;

export function ignoreOutage(error: unknown): [] {
  if (isOutage(error)) return [];
  throw error;
}

/** Reads totals: the store's, plus the generations that it has not taken. Concurrent reads share one query. */
export class Reader {
  private readonly reads = new Grouper<string, bigint>(IDS_PER_QUERY * QUERIES_AT_ONCE, (ids) =>
    this.readAll(ids),
  );

  constructor(
    private readonly counter: string,
    private readonly generations: Generations,
    private readonly store: CounterStore,
  ) {}

  read(id: string): Promise<bigint> {
    return this.reads.run(id);
  }

  idle(): Promise<void> {
    return this.reads.idle();
  }

  private async readAll(wanted: string[]): Promise<bigint[]> {
    const totals = new Map<string, bigint>();
    await Promise.all(chunks([...new Set(wanted)], IDS_PER_QUERY).map((ids) => this.readInto(totals, ids)));
    return wanted.map((id) => totals.get(id)!);
  }

  private async readInto(totals: Map<string, bigint>, ids: string[]): Promise<void> {
    // Redis first: a generation that it no longer has is then sure to be in what the store answers.
    const pending = await this.pending(ids);
    const shards = [...new Set(pending.map(({ shard }) => shard))];
    const stored = await this.store.read(this.counter, ids, shards);
    for (const id of ids) totals.set(id, stored.totals.get(id) ?? 0n);
    for (const { shard, label, amounts } of pending) {
      if (new Mark(stored.marks.get(shard)).judge(parseLabel(label)) !== 'new') continue;
      for (const [id, amount] of amounts) totals.set(id, totals.get(id)! + amount);
    }
  }

  private async pending(ids: string[]): Promise<Pending[]> {
    const reads = ALL_SHARDS.map((shard) => this.generations.pending(shard, ids).catch(ignoreOutage));
    return (await Promise.all(reads)).flat();
  }
}
