import { DataSource, type DataSourceOptions, type QueryRunner } from 'typeorm';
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
import { NotInTransactionError, type Tx } from '../../core/transaction.js';
import { requireTransaction } from '../transaction/track.js';
import { boundedRunner } from './bounded-runner.js';
import { requireDialect } from './dialect.js';
import { isDeadlock, wasRefused } from './failure.js';
import { Sql } from './sql.js';

const DEADLOCK_ATTEMPTS = 5;
const MYSQL_CONNECT_MS = 10_000;

// Only these are copied: `dropSchema` or `synchronize` would act on the app's tables a second time.
const ADDRESS = ['url', 'host', 'port', 'socketPath', 'username', 'password', 'database'];
const SETTINGS = [
  ...['schema', 'ssl', 'driver', 'nativeDriver', 'connectorPackage', 'applicationName'],
  ...['connectTimeout', 'connectTimeoutMS', 'charset', 'timezone', 'insecureAuth'],
];

function pick(options: object, names: string[]): object {
  return Object.fromEntries(
    Object.entries(options).filter(([name, value]) => value !== undefined && names.includes(name)),
  );
}

function poolOptions(app: DataSource, poolSize: number, timeoutMs: number): DataSourceOptions {
  const options = app.options as { extra?: object; replication?: { master: object } };
  const size =
    requireDialect(app) === 'postgres'
      ? { max: poolSize }
      : { connectionLimit: poolSize, waitForConnections: true, queueLimit: 0 };
  return {
    type: app.options.type,
    // A connection that never opens would keep its place in the pool, and pg sets no limit of its own.
    connectTimeoutMS: timeoutMs,
    connectTimeout: Math.min(timeoutMs, MYSQL_CONNECT_MS),
    ...pick(options, SETTINGS),
    ...pick(options.replication?.master ?? options, [...ADDRESS, ...SETTINGS]),
    installExtensions: false,
    extra: { ...options.extra, ...size },
  } as DataSourceOptions;
}

/**
 * The stores' own connections to the primary, opened on first use. With the app's pool, ten transactions
 * that each waited for an eleventh connection would hang.
 */
export class StorePool {
  private own?: Promise<DataSource>;
  private closed = false;

  constructor(
    readonly app: DataSource,
    private readonly poolSize: number,
    private readonly deadlines: Deadlines,
    lifecycle: Lifecycle,
  ) {
    lifecycle.onShutdown('disconnect', async () => {
      this.closed = true;
      if (this.own)
        await deadlines.limit(
          this.own.then(
            (own) => own.destroy(),
            () => undefined,
          ),
        );
    });
  }

  /** Runs statements that each commit alone. Any failure is `STORE_UNAVAILABLE`, so use it for reads. */
  async session<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    let runner: QueryRunner | undefined;
    try {
      const own = await this.deadlines.limit(this.open());
      runner = await boundedRunner(own, this.deadlines);
      return await work(new Sql(own, runner));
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
    const transaction = requireTransaction(tx);
    const { dataSource, runner } = transaction;
    if (dataSource !== this.app) {
      throw new UsageError(
        'WRONG_DATA_SOURCE',
        'This tx is not of the DataSource that RedisToolkitTypeOrmModule was given.',
      );
    }
    // Under Promise.all, a sibling's error rolls back in mid-call, and the next statement would commit alone.
    return new Sql(dataSource, runner, () => {
      if (transaction.ending) throw new NotInTransactionError('The transaction ended before this call did.');
    });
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
