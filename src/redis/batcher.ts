import { OutcomeUnknownError, ScriptFailedError } from '../core/errors.js';
import { batchEnded, batchSent, outcomeUnknown, scriptCalled } from './redis.events.js';
import type { Route } from './route.js';
import type { Command, Request } from './script.js';

// Small enough that Node builds the next batch while Redis runs this one.
const BATCH_SIZE = 32;

/** One kind of call: its script, how a call becomes keys and arguments, and what the reply means. */
export interface Operation<Call, Result, Reply> extends Command {
  /** How many calls fill a batch. */
  readonly batchSize?: number;
  /** How many calls this one counts as, when some are much more work than others. */
  weigh?(call: Call): number;
  /** Calls of one batch with the same text share one entry of the script, and its reply. */
  mergeBy?(call: Call): string;
  /** Adds what the script reads once, before its entries. */
  preamble?(request: Request): void;
  /** Adds one entry. `merged` holds all the calls that share it, `call` first. It must not throw. */
  encode(call: Call, request: Request, merged: readonly Call[]): void;
  /** Runs for each call, in order; `position` is its place in `merged`. An error rejects this call alone. */
  decode(reply: Reply, call: Call, position: number): Result;
}

interface Waiter<Call, Result> {
  readonly call: Call;
  readonly entry: number;
  readonly position: number;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

interface Batch<Call, Result> {
  /** The calls of each entry. */
  readonly entries: Call[][];
  readonly entryByText?: Map<string, number>;
  readonly waiters: Waiter<Call, Result>[];
  weight: number;
}

/** Turns the calls of one event-loop turn into one script call for each route. */
export class Batcher<Call, Result, Reply = unknown> {
  private readonly open: (Batch<Call, Result> | undefined)[];
  private readonly batchSize: number;
  private scheduled = false;

  constructor(
    private readonly routes: readonly Pick<Route, 'send'>[],
    private readonly operation: Operation<Call, Result, Reply>,
  ) {
    this.open = routes.map(() => undefined);
    this.batchSize = operation.batchSize ?? BATCH_SIZE;
  }

  /** All keys of the call must be in `lane`. Calls in flight together may be applied in any order. */
  run(lane: number, call: Call): Promise<Result> {
    const index = lane % this.routes.length;
    const batch = this.open[index] ?? this.begin(index);
    const entry = this.enter(batch, call);
    const position = batch.entries[entry]!.length - 1;
    const result = new Promise<Result>((resolve, reject) => {
      batch.waiters.push({ call, entry, position, resolve, reject });
    });
    if (scriptCalled.channel.hasSubscribers) scriptCalled({ script: this.operation.script.name, result });
    batch.weight += this.operation.weigh?.(call) ?? 1;
    if (batch.weight >= this.batchSize) void this.flush(index);
    return result;
  }

  private begin(index: number): Batch<Call, Result> {
    if (!this.scheduled) {
      this.scheduled = true;
      // Not nextTick: HTTP requests arrive in separate callbacks, and it would send each one alone.
      setImmediate(this.flushAll);
    }
    const entryByText = this.operation.mergeBy ? new Map<string, number>() : undefined;
    return (this.open[index] = { entries: [], entryByText, waiters: [], weight: 0 });
  }

  /** Adds the call to an entry, and returns the entry's index. */
  private enter({ entries, entryByText }: Batch<Call, Result>, call: Call): number {
    if (entryByText) {
      const text = this.operation.mergeBy!(call);
      const shared = entryByText.get(text);
      if (shared !== undefined) {
        entries[shared]!.push(call);
        return shared;
      }
      entryByText.set(text, entries.length);
    }
    return entries.push([call]) - 1;
  }

  private readonly flushAll = (): void => {
    this.scheduled = false;
    for (let index = 0; index < this.open.length; index++) {
      if (this.open[index]) void this.flush(index);
    }
  };

  private async flush(index: number): Promise<void> {
    const { entries, waiters } = this.open[index]!;
    this.open[index] = undefined;
    const summary = { script: this.operation.script.name, calls: waiters.length };
    const began = batchEnded.channel.hasSubscribers ? performance.now() : 0;
    try {
      const request: Request = { keys: [], args: [] };
      this.operation.preamble?.(request);
      for (const calls of entries) this.operation.encode(calls[0]!, request, calls);
      if (batchSent.channel.hasSubscribers) batchSent(summary);
      const replies = await this.routes[index]!.send(this.operation, request, entries.length);
      for (const waiter of waiters) this.settle(waiter, replies[waiter.entry]);
      if (began) batchEnded({ ...summary, millis: performance.now() - began });
    } catch (error) {
      if (began) batchEnded({ ...summary, millis: performance.now() - began, error });
      if (error instanceof OutcomeUnknownError) outcomeUnknown(summary);
      for (const { reject } of waiters) reject(error);
    }
  }

  private settle({ call, position, resolve, reject }: Waiter<Call, Result>, reply: unknown): void {
    try {
      if (reply instanceof Error) throw new ScriptFailedError(this.operation.script.name, reply);
      resolve(this.operation.decode(reply as Reply, call, position));
    } catch (error) {
      reject(error);
    }
  }
}
