import { OutcomeUnknownError } from '../core/errors.js';
import { Batch, type Handler } from './batch.js';
import type { Operation } from './operation.js';
import { batchEnded, batchSent, outcomeUnknown, scriptCalled } from './redis.events.js';
import type { Route } from './route.js';

// Small enough that Node builds the next batch while Redis runs this one.
const BATCH_SIZE = 32;

/** Turns the calls of one event-loop turn into one script call for each route. */
export class Batcher<Call, Result, Reply = unknown> {
  private readonly open: (Batch<Call, Result, Reply> | undefined)[];
  private readonly batchSize: number;
  private scheduled = false;

  constructor(
    private readonly routes: readonly Pick<Route, 'send'>[],
    private readonly operation: Operation<Call, Result, Reply>,
  ) {
    this.open = routes.map(() => undefined);
    this.batchSize = operation.batchSize ?? BATCH_SIZE;
  }

  /**
   * All keys of the call must be in `lane`. Calls in flight together may be applied in any order.
   * The handlers work as those of a `then` would, and spare a hot path its promise.
   */
  run<Next = Result>(
    lane: number,
    call: Call,
    onResult?: Handler<Result, Next>,
    onError?: Handler<unknown, Next>,
  ): Promise<Next> {
    const index = lane % this.routes.length;
    const batch = this.open[index] ?? this.begin(index);
    batch.add(call, onResult, onError);
    const watched = scriptCalled.channel.hasSubscribers && batch.watchLatest();
    const next = batch.promiseLatest() as Promise<Next>;
    if (batch.weight >= this.batchSize) void this.flush(index);
    // Last, since a listener may make a call of its own.
    if (watched) scriptCalled({ script: this.operation.script.name, result: watched });
    return next;
  }

  private begin(index: number): Batch<Call, Result, Reply> {
    if (!this.scheduled) {
      this.scheduled = true;
      // Not nextTick: HTTP requests arrive in separate callbacks, and it would send each one alone.
      setImmediate(this.flushAll);
    }
    return (this.open[index] = new Batch(this.operation));
  }

  private readonly flushAll = (): void => {
    this.scheduled = false;
    for (let index = 0; index < this.open.length; index++) {
      if (this.open[index]) void this.flush(index);
    }
  };

  private async flush(index: number): Promise<void> {
    const batch = this.open[index]!;
    this.open[index] = undefined;
    const summary = { script: this.operation.script.name, calls: batch.waiters.length };
    const began = batchEnded.channel.hasSubscribers ? performance.now() : 0;
    try {
      const request = batch.encode();
      if (batchSent.channel.hasSubscribers) batchSent(summary);
      batch.answer(await this.routes[index]!.send(this.operation, request, batch.entries.length));
      if (began) batchEnded({ ...summary, millis: performance.now() - began });
    } catch (error) {
      if (began) batchEnded({ ...summary, millis: performance.now() - began, error });
      if (error instanceof OutcomeUnknownError) outcomeUnknown(summary);
      batch.fail(error);
    }
  }
}
