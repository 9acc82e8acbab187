import { isOutage } from '../core/errors.js';
import { asError, Grouper } from '../core/grouper.js';
import type { CounterStore } from './counter-store.js';
import { counterDiscarded, counterFlushed } from './counter.events.js';
import type { Generations, Sealing } from './generations.js';
import { Mark, parseLabel } from './mark.js';
import { ALL_SHARDS } from './shards.js';

interface FlushRequest {
  readonly shards: readonly number[];
  /** Above 0 for a routine flush, which leaves out the shards that any process has flushed within this time. */
  readonly turnMs: number;
}

/**
 * Moves generations from Redis to the store: seal, read, add, drop. The store's mark lets each one in once,
 * so any number of processes may flush at the same time, and die at any step.
 */
export class Flusher {
  private readonly requests = new Grouper<FlushRequest, undefined>(Infinity, (all) => this.serve(all));

  constructor(
    private readonly counter: string,
    private readonly generations: Generations,
    private readonly store: CounterStore,
  ) {}

  flush(shards = ALL_SHARDS, turnMs = 0): Promise<void> {
    return this.requests.run({ shards, turnMs });
  }

  private async serve(requests: FlushRequest[]): Promise<(Error | undefined)[]> {
    const shards = [...new Set(requests.flatMap((request) => request.shards))];
    const turnMs = requests.reduce((least, request) => Math.min(least, request.turnMs), Infinity);
    const sealings = await Promise.allSettled(shards.map((shard) => this.generations.seal(shard, turnMs)));
    const failures = new Map<number, Error>();
    // One shard at a time bounds the heap, and leaves the store's other connections free.
    for (const [at, sealing] of sealings.entries()) {
      const shard = shards[at]!;
      try {
        if (sealing.status === 'rejected') throw sealing.reason;
        await this.flushShard(shard, sealing.value);
      } catch (error) {
        failures.set(shard, asError(error));
      }
    }
    return requests.map((request) => {
      const errors = request.shards.flatMap((shard) => failures.get(shard) ?? []);
      // A failing store must not hide behind a Cluster node that is down.
      return errors.find((error) => !isOutage(error)) ?? errors[0];
    });
  }

  private async flushShard(shard: number, [status, label]: Sealing): Promise<void> {
    if (status === 'idle') return;
    await this.move(shard, label);
    if (status === 'sealed') return;
    // Whoever seals the next one does so after we began, so it holds all that we were asked to flush.
    const next = await this.generations.seal(shard, 0);
    if (next[0] !== 'idle') await this.move(shard, next[1]);
  }

  private async move(shard: number, label: string): Promise<void> {
    const amounts = await this.generations.amounts(shard, label);
    if (!amounts) return;
    await this.addOnce(shard, label, amounts);
    await this.generations.drop(shard, label);
  }

  private async addOnce(shard: number, labelText: string, amounts: Map<string, bigint>): Promise<void> {
    const { counter, store } = this;
    const label = parseLabel(labelText);
    for (;;) {
      const expectedMark = (await store.read(counter, [], [shard])).marks.get(shard);
      const mark = new Mark(expectedMark);
      const verdict = mark.judge(label);
      if (verdict === 'too-old') counterDiscarded({ counter, countedAt: new Date(label.startedAt) });
      if (verdict !== 'new') return;
      if (await store.add(counter, { shard, expectedMark, mark: mark.advance(label), amounts })) {
        counterFlushed({ counter, ids: amounts.size });
        return;
      }
    }
  }
}
