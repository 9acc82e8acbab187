import { UsageError } from '../core/errors.js';
import { quote } from '../core/quote.js';

/** A total is, or would become, too large for a JavaScript number to hold exactly. */
export class CountTooLargeError extends UsageError<'COUNT_TOO_LARGE'> {
  constructor(id: string) {
    super('COUNT_TOO_LARGE', `The total of ${quote(id)} is beyond ±Number.MAX_SAFE_INTEGER.`);
  }
}

/** `record` was called on a counter that has nowhere to keep event ids. */
export class RecordUnsupportedError extends UsageError<'RECORD_UNSUPPORTED'> {
  constructor(reason: string) {
    super('RECORD_UNSUPPORTED', `record() needs a store that keeps event ids, and ${reason}.`);
  }
}
