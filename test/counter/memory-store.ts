import type { CounterFlush, CounterStore } from 'nestjs-redis-toolkit';

/** A user's own store, for one counter. */
export class MemoryStore implements CounterStore {
  readonly totals = new Map<string, bigint>();
  readonly marks = new Map<number, string>();

  async add(_counter: string, { shard, expectedMark, mark, amounts }: CounterFlush) {
    if (this.marks.get(shard) !== expectedMark) return false;
    this.marks.set(shard, mark);
    for (const [id, amount] of amounts) this.totals.set(id, (this.totals.get(id) ?? 0n) + amount);
    return true;
  }

  async read(_counter: string, ids: readonly string[]) {
    return { totals: new Map(ids.map((id) => [id, this.totals.get(id) ?? 0n])), marks: new Map(this.marks) };
  }

  async top(_counter: string, count: number) {
    const rows = [...this.totals].map(([id, total]) => ({ id, total }));
    return rows.sort((a, b) => Number(b.total - a.total)).slice(0, count);
  }
}
