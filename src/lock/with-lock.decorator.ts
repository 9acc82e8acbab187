import { InvalidOptionsError, messageOf } from '../core/errors.js';
import { wrapMethod } from '../core/wrap-method.js';
import { LockRequest } from './lock-request.js';
import type { LockKeys, LockTerms } from './lock.types.js';
import { RedisLocks } from './redis-locks.js';
import { IMPATIENT, termsOf } from './terms.js';

/**
 * Runs a method under a lock, whose keys are fixed or made from the method's arguments. Unless given a `wait`,
 * a second call is refused at once with `LOCK_BUSY`, which is HTTP 409.
 */
export function WithLock(
  keys: LockKeys | ((...args: never[]) => LockKeys),
  terms: LockTerms = {},
): MethodDecorator {
  try {
    new LockRequest(typeof keys === 'function' ? 'key' : keys, termsOf(terms, IMPATIENT));
  } catch (error) {
    throw new InvalidOptionsError(`@WithLock: ${messageOf(error)}`);
  }
  const options: LockTerms = { ...terms, wait: terms.wait ?? '0s' };
  return wrapMethod<RedisLocks>('WithLock', RedisLocks, async ({ provider, instance, args, proceed }) =>
    provider.withLock(
      typeof keys === 'function' ? keys.apply(instance, args as never[]) : keys,
      proceed,
      options,
    ),
  );
}
