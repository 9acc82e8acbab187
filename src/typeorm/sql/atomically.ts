import type { QueryRunner } from 'typeorm';
import type { Tx } from '../../core/transaction.js';
import { TransactionAbortedError } from '../transaction/tracked-transaction.js';
import { Sql } from './sql.js';
import type { StorePool } from './store-pool.js';

const SAVEPOINT = 'SAVEPOINT redis_toolkit';

/** Undoes `work` if it fails, and keeps the transaction usable. `onAborted` hears when that was not possible. */
export async function inSavepoint<Result>(
  sql: Sql,
  work: () => Promise<Result>,
  onAborted?: (cause: unknown) => void,
): Promise<Result> {
  await sql.execute(SAVEPOINT);
  let result: Result;
  try {
    result = await work();
  } catch (error) {
    await sql
      .execute(`ROLLBACK TO ${SAVEPOINT}`)
      .then(() => sql.execute(`RELEASE ${SAVEPOINT}`))
      .catch(() => onAborted?.(error));
    throw error;
  }
  await sql.execute(`RELEASE ${SAVEPOINT}`);
  return result;
}

/**
 * Runs several statements in the caller's transaction, all or none. The caller's own statements wait meanwhile:
 * our savepoint would undo them with ours, and a rollback of theirs would undo only half of ours.
 */
export function atomically<Result>(
  pool: StorePool,
  tx: Tx,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  const transaction = pool.transactionOf(tx);
  transaction.requireOpen();
  // The runner itself would make these statements wait too. `Sql` needs only its `query`.
  const sql = new Sql(transaction.dataSource, transaction.session as unknown as QueryRunner);
  return transaction.interpose(async () => {
    if (transaction.aborted) throw new TransactionAbortedError(transaction.failure);
    if (transaction.veto) throw transaction.veto;
    return inSavepoint(
      sql,
      () => work(sql),
      (cause) => {
        transaction.aborted = true;
        transaction.failure = cause;
      },
    );
  }, false);
}
