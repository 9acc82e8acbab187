import { STATUS_CODES } from 'node:http';
import { HttpException, HttpStatus, Logger } from '@nestjs/common';

/**
 * The base of every error that the toolkit throws. `code` is stable; `message` is for people.
 *
 * It is an `HttpException`, so Nest and the app's own filters answer with the right status. The response
 * carries the code but not the message, which may name keys and tables.
 */
export class RedisToolkitError<Code extends string = string> extends HttpException {
  constructor(
    readonly code: Code,
    status: HttpStatus,
    message: string,
    cause?: unknown,
  ) {
    super({ statusCode: status, code, message: STATUS_CODES[status] }, status, { cause });
    this.message = message;
  }
}

/** A mistake in the program or its set-up, which no retry mends. HTTP 500. */
export class UsageError<Code extends string = string> extends RedisToolkitError<Code> {
  constructor(code: Code, message: string, cause?: unknown) {
    super(code, HttpStatus.INTERNAL_SERVER_ERROR, message, cause);
  }

  // Nest renders an HttpException without logging it, which would hide the mistake from its author.
  override getResponse(): string | object {
    new Logger('RedisToolkit').error(this.message, this.stack);
    return super.getResponse();
  }
}

/** An option of a module, a definition or a decorator is wrong. */
export class InvalidOptionsError extends UsageError<'INVALID_OPTIONS'> {
  constructor(message: string) {
    super('INVALID_OPTIONS', message);
  }
}

/** An argument of a call is wrong. Nothing was changed. HTTP 400. */
export class InvalidArgumentError extends RedisToolkitError<'INVALID_ARGUMENT'> {
  constructor(message: string) {
    super('INVALID_ARGUMENT', HttpStatus.BAD_REQUEST, message);
  }
}

/** Redis is unreachable or refuses work, and the call was not applied. HTTP 503. */
export class RedisUnavailableError extends RedisToolkitError<'REDIS_UNAVAILABLE'> {
  constructor(reason: string, cause?: unknown) {
    super('REDIS_UNAVAILABLE', HttpStatus.SERVICE_UNAVAILABLE, `Redis is unavailable: ${reason}`, cause);
  }
}

/** A change was sent and no answer came. It may have been applied, or may still be. HTTP 503. */
export class OutcomeUnknownError extends RedisToolkitError<'OUTCOME_UNKNOWN'> {
  constructor(reason: string, cause?: unknown) {
    const message = `The call may or may not have been applied: ${reason}`;
    super('OUTCOME_UNKNOWN', HttpStatus.SERVICE_UNAVAILABLE, message, cause);
  }
}

/** The SQL store is unreachable or refused a statement, and the call was not applied. HTTP 503. */
export class StoreUnavailableError extends RedisToolkitError<'STORE_UNAVAILABLE'> {
  constructor(cause: unknown) {
    super(
      'STORE_UNAVAILABLE',
      HttpStatus.SERVICE_UNAVAILABLE,
      `The store failed: ${messageOf(cause)}`,
      cause,
    );
  }
}

/** Redis answered with an error, as when another program wrote to our key or an ACL denies a command. */
export class ScriptFailedError extends UsageError<'SCRIPT_FAILED'> {
  constructor(script: string, cause: unknown) {
    super('SCRIPT_FAILED', `The script ${script} failed: ${messageOf(cause)}`, cause);
  }
}

/** Whether a failed call should follow its feature's outage rule. */
export function isOutage(error: unknown): error is RedisUnavailableError | OutcomeUnknownError {
  return error instanceof RedisUnavailableError || error instanceof OutcomeUnknownError;
}

export function messageOf(error: unknown): string {
  // A failed connection to a name with several addresses is an AggregateError with only a code.
  const { message, code } = Object(error) as { message?: string; code?: string };
  return message || code || String(error);
}
