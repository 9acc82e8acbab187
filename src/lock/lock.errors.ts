import { HttpStatus } from '@nestjs/common';
import { RedisToolkitError, UsageError } from '../core/errors.js';
import { quote } from '../core/quote.js';

/** Another owner held the lock for the whole wait. HTTP 409. */
export class LockBusyError extends RedisToolkitError<'LOCK_BUSY'> {
  constructor(
    readonly keys: readonly string[],
    waitMs: number,
    holder = 'another owner',
  ) {
    const name = quote(keys.length === 1 ? keys[0] : keys);
    super('LOCK_BUSY', HttpStatus.CONFLICT, `The lock ${name} is held by ${holder} (wait: ${waitMs} ms).`);
  }
}

/** The lock ended before its holder released it, so another may have held it meanwhile. HTTP 503. */
export class LockLostError extends RedisToolkitError<'LOCK_LOST'> {
  constructor(
    readonly key: string,
    reason: string,
  ) {
    super('LOCK_LOST', HttpStatus.SERVICE_UNAVAILABLE, `The lock ${quote(key)} was lost: ${reason}.`);
  }
}

/** Fewer replicas than asked for had the lock in time, so it was given back. HTTP 503. */
export class LockNotReplicatedError extends RedisToolkitError<'LOCK_NOT_REPLICATED'> {
  constructor(key: string, reached: number, wanted: number) {
    const message = `The lock ${quote(key)} reached ${reached} of ${wanted} replicas in time.`;
    super('LOCK_NOT_REPLICATED', HttpStatus.SERVICE_UNAVAILABLE, message);
  }
}

/** A nested call asked for more than its owner holds, and would have waited for itself. */
export class LockUpgradeError extends UsageError<'LOCK_UPGRADE'> {
  constructor(key: string) {
    super(
      'LOCK_UPGRADE',
      `The caller holds ${quote(key)} as a shared lock or a semaphore, and cannot take it in another mode ` +
        'as well. Take it exclusively from the start, or release it first.',
    );
  }
}
