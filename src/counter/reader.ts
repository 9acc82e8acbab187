import { isOutage } from '../core/errors.js';
import { Grouper } from '../core/grouper.js';
import type { CounterStore } from './counter-store.js';
import { ALL_LANES } from './flusher.js';
import type { Generations, Pending } from './generations.js';
import { Mark, parseLabel } from './mark.js';
import { shardsOf } from './shards.js';

const IDS_PER_READ = 500;

export function ignoreOutage(error: unknown): [] {
  if (isOutage(error)) return [];
  throw error;
}

/** Reads totals: the store's, plus the generations that it has not taken. Concurrent reads share one query. */
export class Reader {
  private readonly reads = new Grouper<string, bigint>(IDS_PER_READ, (ids) => this.readAll(ids));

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
    const ids = [...new Set(wanted)];
    // Redis first: a generation that it no longer has is then sure to be in what the store answers.
    const pending = await this.pending(ids);
    const lanes = [...new Set(pending.map(({ lane }) => lane))];
    const stored = await this.store.read(this.counter, ids, lanes);
    const totals = new Map(stored.totals);
    for (const { lane, label, amounts } of pending) {
      if (new Mark(stored.marks.get(lane)).judge(parseLabel(label)) !== 'new') continue;
      for (const [id, amount] of amounts) totals.set(id, (totals.get(id) ?? 0n) + amount);
    }
    return wanted.map((id) => totals.get(id) ?? 0n);
  }

  private async pending(ids: string[]): Promise<Pending[]> {
    const byLane = ALL_LANES.map((): string[] => []);
    for (const id of ids) for (const lane of shardsOf(id)) byLane[lane]!.push(id);
    const reads = byLane.flatMap((inLane, lane) =>
      inLane.length > 0 ? this.generations.pending(lane, inLane).catch(ignoreOutage) : [],
    );
    return (await Promise.all(reads)).flat();
  }
}
