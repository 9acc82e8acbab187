import { HttpStatus } from '@nestjs/common';
import { messageOf, RedisToolkitError, UsageError } from '../core/errors.js';
import { quote } from '../core/quote.js';

/** A total is too large for a JavaScript number to hold exactly. */
export class CountTooLargeError extends UsageError<'COUNT_TOO_LARGE'> {
  constructor(id: string) {
    super('COUNT_TOO_LARGE', `The total of ${quote(id)} is beyond ±Number.MAX_SAFE_INTEGER.`);
  }
}

/** The store cannot hold a new total, as when it is out of its column's range. Nothing was added. HTTP 409. */
export class CountRejectedError extends RedisToolkitError<'COUNT_REJECTED'> {
  constructor(cause: unknown) {
    super('COUNT_REJECTED', HttpStatus.CONFLICT, `The store refused a total: ${messageOf(cause)}`, cause);
  }
}

/** `record` was called on a counter that has nowhere to keep event ids. */
export class RecordUnsupportedError extends UsageError<'RECORD_UNSUPPORTED'> {
  constructor(reason: string) {
    super('RECORD_UNSUPPORTED', `record() needs a store that keeps event ids, and ${reason}.`);
  }
}
