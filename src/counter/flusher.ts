import { isOutage } from '../core/errors.js';
import { Grouper } from '../core/grouper.js';
import { LANES } from '../redis/keys.js';
import type { CounterStore } from './counter-store.js';
import { counterDiscarded, counterFlushed } from './counter.events.js';
import type { Generations, Sealing } from './generations.js';
import { Mark, parseLabel } from './mark.js';

interface FlushRequest {
  readonly lanes: readonly number[];
  /** Above 0 for a routine flush, which leaves out the lanes that any process has flushed within this time. */
  readonly turnMs: number;
}

export const ALL_LANES = Array.from({ length: LANES }, (_, lane) => lane);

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

  flush(lanes = ALL_LANES, turnMs = 0): Promise<void> {
    return this.requests.run({ lanes, turnMs });
  }

  private async serve(requests: FlushRequest[]): Promise<(Error | undefined)[]> {
    const lanes = [...new Set(requests.flatMap((request) => request.lanes))];
    const turnMs = requests.reduce((least, request) => Math.min(least, request.turnMs), Infinity);
    const sealings = await Promise.allSettled(lanes.map((lane) => this.generations.seal(lane, turnMs)));
    const failures = new Map<number, Error>();
    // One lane at a time bounds the heap, and leaves the store's other connections free.
    for (const [at, sealing] of sealings.entries()) {
      const lane = lanes[at]!;
      try {
        if (sealing.status === 'rejected') throw sealing.reason;
        await this.flushLane(lane, sealing.value);
      } catch (error) {
        failures.set(lane, error as Error);
      }
    }
    return requests.map((request) => {
      const errors = request.lanes.flatMap((lane) => failures.get(lane) ?? []);
      // A failing store must not hide behind a Cluster node that is down.
      return errors.find((error) => !isOutage(error)) ?? errors[0];
    });
  }

  private async flushLane(lane: number, [status, label]: Sealing): Promise<void> {
    if (status === 'idle') return;
    await this.move(lane, label);
    if (status === 'sealed') return;
    // Whoever seals the next one does so after we began, so it holds all that we were asked to flush.
    const next = await this.generations.seal(lane, 0);
    if (next[0] !== 'idle') await this.move(lane, next[1]);
  }

  private async move(lane: number, label: string): Promise<void> {
    const amounts = await this.generations.amounts(lane, label);
    if (!amounts) return;
    await this.addOnce(lane, label, amounts);
    await this.generations.drop(lane, label);
  }

  private async addOnce(lane: number, labelText: string, amounts: Map<string, bigint>): Promise<void> {
    const { counter, store } = this;
    const label = parseLabel(labelText);
    for (;;) {
      const expectedMark = (await store.read(counter, [], [lane])).marks.get(lane);
      const mark = new Mark(expectedMark);
      const verdict = mark.judge(label);
      if (verdict === 'too-old') counterDiscarded({ counter, countedAt: new Date(label.startedAt) });
      if (verdict !== 'new') return;
      if (await store.add(counter, { lane, expectedMark, mark: mark.advance(label), amounts })) {
        return counterFlushed({ counter, ids: amounts.size });
      }
    }
  }
}
