import type { Id } from '../core/id.js';
import type { Tx } from '../core/transaction.js';

/** Options of one call to a {@link Serial}. */
export interface NextOptions {
  /** Fills `{scope}` in the format. Each scope, such as a tenant or a warehouse, counts on its own. */
  scope?: Id;
  /** The transaction that a `gapless` serial counts in. The other modes only check that it is open. */
  tx?: Tx;
}

/** The numbers that share one sequence: those of one date and one scope. */
export interface SerialPeriod {
  /** All the text before the sequence, such as `'ORD20270102'`. */
  readonly prefix: string;
  /** All the text after the sequence. */
  readonly suffix: string;
  /** How many digits the sequence is padded to. */
  readonly width: number;
  /** How many digits the sequence may grow to. */
  readonly maxWidth: number;
  readonly scope?: string;
  /** In full, also for `{yy}`. Like the other date parts, it is present only if the format shows it. */
  readonly year?: number;
  /** From 1 to 12. */
  readonly month?: number;
  readonly day?: number;
  readonly hour?: number;
}

/** The parts of a formatted number. */
export interface ParsedSerial extends SerialPeriod {
  readonly sequence: number;
}

/** The parts of a snowflake id. */
export interface ParsedSnowflake {
  readonly time: Date;
  readonly worker: number;
  readonly sequence: number;
}

/** Issues numbers that never repeat. */
export interface Serial<Parsed = ParsedSerial> {
  /** The next number. */
  next(options?: NextOptions): Promise<string>;
  /** Up to 100,000 numbers in rising order: all of them, or none. */
  nextMany(count: number, options?: NextOptions): Promise<string[]>;
  /** Reads a number back, or throws `SERIAL_MALFORMED`. It does not tell whether the number was issued. */
  parse(text: string): Parsed;
  /** As `parse`, but gives null for text that is not a number of this serial. */
  tryParse(text: string): Parsed | null;
}
