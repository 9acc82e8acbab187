import type { Command, Request } from './script.js';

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
  /**
   * Runs for each call, in order and in its caller's async context; `position` is its place in `merged`. An error
   * rejects this call alone. A hot path finishes here and in `recover`, since a `then` would cost it another promise.
   */
  decode(reply: Reply, call: Call, position: number): Result | Promise<Result>;
  /** Runs instead of `decode` when there is no reply, or the entry failed. Without it, the call rejects. */
  recover?(error: unknown, call: Call): Result | Promise<Result>;
}
