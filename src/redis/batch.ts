import { ScriptFailedError } from '../core/errors.js';
import type { Operation } from './operation.js';
import type { Request } from './script.js';

/** As a handler of a promise's `then`. */
export type Handler<Value, Next> = (value: Value) => Next | Promise<Next>;

interface Waiter<Call, Result> {
  readonly call: Call;
  readonly entry: number;
  readonly position: number;
  readonly onResult?: Handler<Result, unknown>;
  readonly onError?: Handler<unknown, unknown>;
}

/**
 * The calls that share one script call. All follow one promise with the same two handlers, which costs far less than
 * a promise with resolvers for each. Handlers run in the order of the calls, so a count tells whose turn it is.
 */
export class Batch<Call, Result, Reply> {
  /** The calls of each entry. */
  readonly entries: Call[][] = [];
  readonly waiters: Waiter<Call, Result>[] = [];
  weight = 0;

  private readonly replies = Promise.withResolvers<unknown[]>();
  readonly answer = this.replies.resolve;
  readonly fail = this.replies.reject;

  private firstText?: string;
  private laterEntries?: Map<string, number>;
  private turn = 0;

  constructor(private readonly operation: Operation<Call, Result, Reply>) {}

  add(call: Call, onResult?: Handler<Result, unknown>, onError?: Handler<unknown, unknown>): void {
    const { operation, entries } = this;
    const entry = operation.mergeBy ? this.entryOf(operation.mergeBy(call)) : entries.length;
    let position = 0;
    if (entry < entries.length) position = entries[entry]!.push(call) - 1;
    else entries.push([call]);
    this.waiters.push({ call, entry, position, onResult, onError });
    this.weight += operation.weigh?.(call) ?? 1;
  }

  /** The promise of the latest call. Take it once for each, before the next is added. */
  promiseLatest(): Promise<unknown> {
    return this.replies.promise.then(this.answerNext, this.failNext);
  }

  /** Settles with the entry of the latest call. Nobody has to handle it. */
  watchLatest(): Promise<void> {
    const { entry } = this.waiters.at(-1)!;
    const outcome = this.replies.promise.then((replies) => void this.checked(replies[entry]));
    outcome.catch(() => undefined);
    return outcome;
  }

  encode(): Request {
    const request: Request = { keys: [], args: [] };
    this.operation.preamble?.(request);
    for (const calls of this.entries) this.operation.encode(calls[0]!, request, calls);
    return request;
  }

  private entryOf(text: string): number {
    // A batch of one hot key needs no map.
    if (text === (this.firstText ??= text)) return 0;
    const entry = (this.laterEntries ??= new Map<string, number>()).get(text);
    if (entry === undefined) this.laterEntries.set(text, this.entries.length);
    return entry ?? this.entries.length;
  }

  private readonly answerNext = (replies: unknown[]): unknown => {
    const { call, entry, position, onResult } = this.waiters[this.turn]!;
    let result: Result;
    try {
      result = this.operation.decode(this.checked(replies[entry]), call, position);
    } catch (error) {
      return this.failNext(error);
    }
    this.turn++;
    return onResult ? onResult(result) : result;
  };

  private readonly failNext = (error: unknown): unknown => {
    const { onError } = this.waiters[this.turn++]!;
    if (!onError) throw error;
    return onError(error);
  };

  private checked(reply: unknown): Reply {
    if (reply instanceof Error) throw new ScriptFailedError(this.operation.script.name, reply);
    return reply as Reply;
  }
}
