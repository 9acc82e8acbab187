import type { DataSource, EntityManager } from 'typeorm';
import type { Lock, LockKeys, RedisLocks } from '../../lock/index.js';
import { requireTransaction, trackTransactions } from '../transaction/track.js';
import { runArguments, type RunOptions, type Work } from './run-arguments.js';

/** Runs transactions in the safe order: lock, BEGIN, work, COMMIT, release. */
export class TransactionRunner {
  constructor(
    private readonly locks: RedisLocks,
    private readonly dataSource: DataSource,
  ) {}

  /** Runs `work` in a new transaction under a lock, which it waits for without a connection of the pool. */
  run<Result>(options: RunOptions & { lock: LockKeys }, work: Work<Result, Lock>): Promise<Result>;
  /** Runs `work` in a new transaction, under a lock if `options` has one. */
  run<Result>(options: RunOptions, work: Work<Result>): Promise<Result>;
  /** Runs `work` in a new transaction, with no lock. */
  run<Result>(work: Work<Result, undefined>): Promise<Result>;
  async run<Result>(first: RunOptions | Work<Result, never>, second?: Work<Result, never>): Promise<Result> {
    const [options, work] = runArguments(first, second);
    const { lock: keys, isolation, dataSource = this.dataSource, ...lockOptions } = options;
    trackTransactions(dataSource);

    const transact = (lock?: Lock): Promise<Result> => {
      const body = async (manager: EntityManager): Promise<Result> => {
        lock?.releaseAfter(manager);
        await requireTransaction(manager).ready();
        return work(manager, lock);
      };
      return isolation ? dataSource.transaction(isolation, body) : dataSource.transaction(body);
    };
    return keys === undefined ? transact() : this.locks.withLock(keys, transact, lockOptions);
  }
}
