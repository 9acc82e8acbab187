/** A Lua script, as `npm run lua` generates it from a `.lua` file. */
export interface Script {
  readonly name: string;
  readonly sha: string;
  readonly source: string;
}

export type Argument = string | number | Buffer;

/** What a script reads, in order, with `batch.key()` and `batch.arg()`. */
export interface Request {
  readonly keys: string[];
  readonly args: Argument[];
}

/**
 * What running a script does, which decides what follows a lost reply.
 * - `read`: sent again; a time-out is `REDIS_UNAVAILABLE`.
 * - `repeatable`: a change that is harmless twice. Sent again; a time-out is `OUTCOME_UNKNOWN`.
 * - `once`: sent again with a receipt, so it is applied at most once; a time-out is `OUTCOME_UNKNOWN`.
 */
export type Effect = 'read' | 'repeatable' | 'once';

export interface Command {
  readonly script: Script;
  readonly effect: Effect;
}
