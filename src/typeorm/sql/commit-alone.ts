import { messageOf, OutcomeUnknownError, RedisToolkitError } from '../../core/errors.js';
import { wasRefused } from './failure.js';
import type { Sql } from './sql.js';
import type { StorePool } from './store-pool.js';

/**
 * Runs one write with no transaction, which saves the round trips of BEGIN and COMMIT. Resolves to undefined if the
 * server refused it. A transaction then gets past a deadlock or a stricter default isolation, or names the error.
 */
export function commitAlone<Result>(
  pool: StorePool,
  write: (sql: Sql) => Promise<Result>,
): Promise<Result | undefined> {
  return pool.session((sql) =>
    write(sql).catch((error: unknown) => {
      if (error instanceof RedisToolkitError) throw error;
      if (wasRefused(error)) return undefined;
      throw new OutcomeUnknownError(`the statement got no answer (${messageOf(error)})`, error);
    }),
  );
}
