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
  /** Runs for each call, in order; `position` is its place in `merged`. An error rejects this call alone. */
  decode(reply: Reply, call: Call, position: number): Result;
}
