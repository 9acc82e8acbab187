import { HttpStatus } from '@nestjs/common';
import { RedisToolkitError, UsageError } from '../core/errors.js';
import { quote } from '../core/quote.js';

/** The sequence has too few numbers left. It never wraps. HTTP 500. */
export class SerialExhaustedError extends UsageError<'SERIAL_EXHAUSTED'> {
  constructor(message: string) {
    super('SERIAL_EXHAUSTED', message);
  }
}

/** The definition could repeat numbers that an earlier definition of the same name issued. HTTP 500. */
export class SerialConflictError extends UsageError<'SERIAL_CONFLICT'> {
  constructor(message: string) {
    super('SERIAL_CONFLICT', message);
  }
}

/** `startAfter` threw, took too long or gave something that is not a sequence. Nothing was issued. HTTP 500. */
export class SerialStartError extends UsageError<'SERIAL_START_FAILED'> {
  constructor(subject: string, reason: string, cause?: unknown) {
    super('SERIAL_START_FAILED', `${subject}: startAfter ${reason}`, cause);
  }
}

/** The text given to `parse` is not a number of this serial. HTTP 400. */
export class SerialMalformedError extends RedisToolkitError<'SERIAL_MALFORMED'> {
  constructor(subject: string, text: unknown) {
    super('SERIAL_MALFORMED', HttpStatus.BAD_REQUEST, `${quote(text)} is not a number of ${subject}`);
  }
}

/** All 1,024 worker ids of a snowflake serial are leased. HTTP 503. */
export class SerialWorkersBusyError extends RedisToolkitError<'SERIAL_WORKERS_BUSY'> {
  constructor(subject: string) {
    const message = `${subject}: every worker id is leased. One comes back when its process stops or its lease ends.`;
    super('SERIAL_WORKERS_BUSY', HttpStatus.SERVICE_UNAVAILABLE, message);
  }
}
