import { DataSource, type QueryRunner } from 'typeorm';
import {
  messageOf,
  OutcomeUnknownError,
  RedisToolkitError,
  StoreUnavailableError,
  UsageError,
} from '../../core/errors.js';
import type { Deadlines } from '../../core/deadlines.js';
import type { Lifecycle } from '../../core/lifecycle.js';
import { outsideCaller } from '../../core/outside-caller.js';
import type { Tx } from '../../core/transaction.js';
import { ANNOUNCED } from '../cache/write-statement.js';
import { requireTransaction } from '../transaction/track.js';
import type { TrackedTransaction } from '../transaction/tracked-transaction.js';
import { boundedRunner } from './bounded-runner.js';
import { isDeadlock, wasRefused } from './failure.js';
import { poolOptions } from './pool-options.js';
import { Sql } from './sql.js';

const DEADLOCK_ATTEMPTS = 5;

/**
 * The stores' own connections to the primary, opened on first use. With the app's pool, ten transactions
 * that each waited for an eleventh connection would hang.
 */
export class StorePool {
  private own?: Promise<DataSource>;
  private closed = false;
  private readonly autocommitting = new WeakSet<object>();

  constructor(
    readonly app: DataSource,
    private readonly poolSize: number,
    private readonly deadlines: Deadlines,
    lifecycle: Lifecycle,
  ) {
    lifecycle.onShutdown('disconnect', async () => {
      this.closed = true;
      const opened = this.own?.catch(() => undefined);
      if (opened) await deadlines.limit(opened.then((own) => own?.destroy()));
    });
  }

  /** Runs statements that each commit alone. Any failure is `STORE_UNAVAILABLE`, so use it for reads. */
  async session<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    let runner: QueryRunner | undefined;
    try {
      const own = await this.deadlines.limit(this.open());
      runner = await boundedRunner(own, this.deadlines);
      const sql = new Sql(own, runner);
      if (sql.dialect === 'mysql') await this.ensureAutocommit(sql);
      return await work(sql);
    } catch (error) {
      throw error instanceof RedisToolkitError ? error : new StoreUnavailableError(error);
    } finally {
      await runner?.release();
    }
  }

  /**
   * Runs `work` in a transaction at READ COMMITTED, and again after a deadlock.
   * `STORE_UNAVAILABLE` means that it was not committed, and `OUTCOME_UNKNOWN` that it may have been.
   */
  transaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return this.session(async (sql) => {
      for (let attempt = 1; ; attempt++) {
        try {
          return await commitOnce(sql, work);
        } catch (error) {
          // A connection that cannot roll back is dead, and its transaction with it.
          await sql.execute('ROLLBACK').catch(() => undefined);
          if (!isDeadlock(error) || attempt === DEADLOCK_ATTEMPTS) throw error;
        }
      }
    });
  }

  /** Statements inside the caller's transaction. Their errors stay as TypeORM threw them. */
  within(tx: Tx): Sql {
    const transaction = this.transactionOf(tx);
    return new Sql(this.app, transaction.runner, (statement) => {
      // Under Promise.all, a sibling's error rolls back in mid-call, and the next statement would commit alone.
      transaction.requireOpen();
      return `${statement} ${ANNOUNCED}`;
    });
  }

  /** The caller's transaction, which must be on the database that has the stores' tables. */
  transactionOf(tx: Tx): TrackedTransaction {
    const transaction = requireTransaction(tx);
    if (transaction.dataSource === this.app) return transaction;
    throw new UsageError(
      'WRONG_DATA_SOURCE',
      'This tx is not of the DataSource that RedisToolkitTypeOrmModule was given.',
    );
  }

  /** A server can start its sessions with autocommit off. A lone write would then succeed and never commit. */
  private async ensureAutocommit(sql: Sql): Promise<void> {
    const connection = (await sql.runner.connect()) as object;
    if (this.autocommitting.has(connection)) return;
    await sql.execute('SET autocommit = 1');
    this.autocommitting.add(connection);
  }

  private open(): Promise<DataSource> {
    if (this.closed) throw new Error('the app has shut down');
    return (this.own ??= outsideCaller(() =>
      new DataSource(poolOptions(this.app, this.poolSize, this.deadlines.timeoutMs)).initialize(),
    ).catch((error: unknown) => {
      this.own = undefined;
      throw error;
    }));
  }
}

async function commitOnce<Result>(sql: Sql, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  if (sql.dialect === 'postgres') {
    await sql.execute('BEGIN ISOLATION LEVEL READ COMMITTED');
  } else {
    await sql.execute('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
    await sql.execute('BEGIN');
  }
  const result = await work(sql);
  try {
    await sql.execute('COMMIT');
  } catch (error) {
    throw wasRefused(error)
      ? error
      : new OutcomeUnknownError(`COMMIT got no answer (${messageOf(error)})`, error);
  }
  return result;
}
