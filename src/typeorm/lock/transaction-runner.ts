import { Inject, Injectable } from '@nestjs/common';
import { InstanceChecker, type DataSource, type EntityManager } from 'typeorm';
import { InvalidArgumentError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import { RedisLocks, type Lock, type LockKeys, type LockOptions } from '../../lock/index.js';
import { StorePool } from '../sql/store-pool.js';
import { requireTransaction, trackTransactions } from '../transaction/track.js';

const LEVELS = ['READ UNCOMMITTED', 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const;

/** Options of {@link TransactionRunner.run}. Those of a lock apply to `lock`. */
export interface RunOptions extends Omit<LockOptions, 'tx'> {
  /** Taken before the transaction begins, and released after it ends. */
  lock?: LockKeys;
  /** Default: the DataSource's, or the database's. */
  isolation?: (typeof LEVELS)[number];
  /** Default: the one that `RedisToolkitTypeOrmModule` was given. */
  dataSource?: DataSource;
}

type Work<Result, Held> = (manager: EntityManager, lock: Held) => Result | PromiseLike<Result>;

/** Runs transactions in the safe order: lock, BEGIN, work, COMMIT, release. */
@Injectable()
export class TransactionRunner {
  constructor(
    @Inject(RedisLocks) private readonly locks: RedisLocks,
    @Inject(StorePool) private readonly pool: Pick<StorePool, 'app'>,
  ) {}

  /** Runs `work` in a new transaction. It waits for the lock without a connection of the pool. */
  run<Result>(options: RunOptions & { lock: LockKeys }, work: Work<Result, Lock>): Promise<Result>;
  run<Result>(options: RunOptions, work: Work<Result, Lock | undefined>): Promise<Result>;
  run<Result>(work: Work<Result, undefined>): Promise<Result>;
  async run<Result>(first: RunOptions | Work<Result, never>, second?: Work<Result, never>): Promise<Result> {
    const [options, work] = typeof first === 'function' ? [{}, first] : [first, second];
    const { lock: keys, isolation, dataSource = this.pool.app, ...lockOptions } = check(options, work);
    trackTransactions(dataSource);

    const transact = (lock?: Lock): Promise<Result> => {
      const body = async (manager: EntityManager): Promise<Result> => {
        lock?.releaseAfter(manager);
        await requireTransaction(manager).ready();
        return work!(manager, lock as never);
      };
      return isolation ? dataSource.transaction(isolation, body) : dataSource.transaction(body);
    };
    return keys === undefined ? transact() : this.locks.withLock(keys, transact, lockOptions);
  }
}

function check(options: RunOptions, work: unknown): RunOptions {
  const refuse = (problem: string, value: unknown): never => {
    throw new InvalidArgumentError(`transactions.run: ${problem}; got ${quote(value)}`);
  };
  if (Object(options) !== options) refuse('the options must be an object', options);
  if (typeof work !== 'function') refuse('work must be a function', work);
  const { lock, isolation, dataSource, ...rest } = options;
  if (isolation !== undefined && !LEVELS.includes(isolation)) {
    refuse(`isolation must be one of ${LEVELS.join(', ')}`, isolation);
  }
  if (dataSource !== undefined && !InstanceChecker.isDataSource(dataSource)) {
    refuse('dataSource must be a DataSource', dataSource);
  }
  if ('tx' in rest) refuse('it begins a transaction of its own, so it takes no tx', rest.tx);
  // A misspelt `lock` must not run the work unlocked.
  if (!('lock' in options) && Object.keys(rest).length > 0) {
    refuse('without lock, the options are isolation and dataSource', Object.keys(rest));
  }
  return { ...rest, lock, isolation, dataSource };
}
