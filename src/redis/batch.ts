import { ScriptFailedError } from '../core/errors.js';
import type { Operation } from './operation.js';
import type { Request } from './script.js';

/**
 * The calls that share one script call. All follow one promise with the same two handlers, which costs far less than
 * a promise with resolvers for each. Handlers run in the order of the calls, so a count tells whose turn it is.
 */
export class Batch<Call, Result, Reply> {
  weight = 0;
  answer!: (replies: unknown[]) => void;
  fail!: (error: unknown) => void;

  readonly calls: Call[] = [];
  readonly replies = new Promise<unknown[]>((resolve, reject) => {
    this.answer = resolve;
    this.fail = reject;
  });
  private readonly merger?: Merger<Call>;
  private turn = 0;

  constructor(private readonly operation: Operation<Call, Result, Reply>) {
    if (operation.mergeBy) this.merger = new Merger();
  }

  get entries(): number {
    return (this.merger?.entries ?? this.calls).length;
  }

  add(call: Call): Promise<Result> {
    this.calls.push(call);
    this.merger?.add(call, this.operation.mergeBy!(call));
    this.weight += this.operation.weigh?.(call) ?? 1;
    return this.replies.then(this.decodeNext, this.operation.recover && this.recoverNext);
  }

  encode(): Request {
    const { operation, merger } = this;
    const request: Request = { keys: [], args: [] };
    operation.preamble?.(request);
    if (merger) for (const merged of merger.entries) operation.encode(merged[0]!, request, merged);
    else for (const call of this.calls) operation.encode(call, request, [call]);
    return request;
  }

  private readonly decodeNext = (replies: unknown[]): Result | Promise<Result> => {
    const { operation, merger } = this;
    const at = this.turn++;
    const call = this.calls[at]!;
    const reply = replies[merger ? merger.places[2 * at]! : at];
    if (!(reply instanceof Error))
      return operation.decode(reply as Reply, call, merger?.places[2 * at + 1] ?? 0);
    const error = new ScriptFailedError(operation.script.name, reply);
    if (operation.recover) return operation.recover(error, call);
    throw error;
  };

  private readonly recoverNext = (error: unknown): Result | Promise<Result> =>
    this.operation.recover!(error, this.calls[this.turn++]!);
}

/** Sorts calls into entries by their texts. */
class Merger<Call> {
  readonly entries: Call[][] = [];
  /** For each call, its entry and then its position there. */
  readonly places: number[] = [];

  private firstText?: string;
  // Made only for a second text: most batches that merge at all are of one hot key.
  private others?: Map<string, number>;

  add(call: Call, text: string): void {
    const entry = text === (this.firstText ??= text) ? 0 : this.entryOf(text);
    if (entry < this.entries.length) this.places.push(entry, this.entries[entry]!.push(call) - 1);
    else this.places.push(this.entries.push([call]) - 1, 0);
  }

  private entryOf(text: string): number {
    const entry = (this.others ??= new Map<string, number>()).get(text);
    if (entry === undefined) this.others.set(text, this.entries.length);
    return entry ?? this.entries.length;
  }
}
