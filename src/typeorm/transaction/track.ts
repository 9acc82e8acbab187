import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import { Attachment } from '../../core/attachment.js';
import { NotInTransactionError, type Tx } from '../../core/transaction.js';
import { RunnerWatch } from './runner-watch.js';
import type { TrackedTransaction } from './tracked-transaction.js';

/** The methods that take a runner from the pool, open a transaction on it, and give it back. */
const BORROWING_METHODS = ['transaction', 'save', 'remove', 'softRemove', 'recover'] as const;

type Borrowers = Record<(typeof BORROWING_METHODS)[number], (...args: unknown[]) => Promise<unknown>>;

const tracked = new WeakSet<DataSource>();
const watches = new Attachment<QueryRunner, RunnerWatch>();

/**
 * Lets hooks and `{ tx }` work on a DataSource's transactions. `RedisToolkitTypeOrmModule` does this for each
 * DataSource that Nest provides, so call it only for one that you made yourself.
 */
export function trackTransactions(dataSource: DataSource): void {
  if (tracked.has(dataSource) || dataSource.options.type === 'mongodb') return;
  tracked.add(dataSource);

  const createQueryRunner = dataSource.createQueryRunner.bind(dataSource);
  dataSource.createQueryRunner = (mode) => {
    const runner = createQueryRunner(mode);
    const watch = watches.get(runner);
    if (watch) watch.shared = true;
    else watches.getOrInsertComputed(runner, () => new RunnerWatch(dataSource, runner));
    return runner;
  };

  for (const method of BORROWING_METHODS) {
    (dataSource.manager as unknown as Borrowers)[method] = (...args) =>
      borrowRunner(dataSource, (runner) => (runner.manager as unknown as Borrowers)[method](...args));
  }
}

/** Lends a runner of a tracked DataSource. Its hooks run when the connection is back in the pool. */
async function borrowRunner<Result>(
  dataSource: DataSource,
  work: (runner: QueryRunner) => Promise<Result>,
): Promise<Result> {
  const runner = dataSource.createQueryRunner();
  const watch = watches.get(runner)!;
  // SQLite's one runner may be in the middle of a transaction, whose owner decides when hooks run.
  if (watch.current) return work(runner);
  watch.borrowed = true;
  try {
    return await work(runner);
  } finally {
    watch.borrowed = false;
    await runner.release();
  }
}

/** TypeORM 1 renamed `connection` to `dataSource`. */
export function dataSourceOf(owner: QueryRunner | EntityManager): DataSource {
  const names = owner as Partial<Record<'dataSource' | 'connection', DataSource>>;
  return names.dataSource ?? names.connection!;
}

export function findTransaction(tx: Tx): TrackedTransaction | undefined {
  const given = Object(tx) as Partial<EntityManager>;
  const runner = given.queryRunner ?? (given as Partial<QueryRunner>);
  const watch = watches.get(runner as QueryRunner);
  if (!watch && runner.isTransactionActive) {
    throw new NotInTransactionError(
      'This transaction is on a DataSource that the toolkit does not track. Import ' +
        'RedisToolkitTypeOrmModule.forRoot(), or call trackTransactions(dataSource) before it begins.',
    );
  }
  return watch?.current;
}

export function requireTransaction(tx: Tx): TrackedTransaction {
  const transaction = findTransaction(tx);
  if (!transaction) throw new NotInTransactionError();
  return transaction;
}
