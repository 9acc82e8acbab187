import { AsyncResource } from 'node:async_hooks';

// Node has no way to enter an empty context, so this keeps the one in which the package was loaded.
const root = new AsyncResource('RedisToolkit');

/**
 * Runs work with none of the caller's async context. Work that serves many callers must not join one
 * caller's ambient transaction, or inherit its locks.
 */
export function outsideCaller<Result>(work: () => Result): Result {
  return root.runInAsyncScope(work);
}
