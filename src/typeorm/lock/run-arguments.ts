import { InstanceChecker, type DataSource, type EntityManager } from 'typeorm';
import { InvalidArgumentError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { Lock, LockKeys, LockOptions } from '../../lock/index.js';

const LEVELS = ['READ UNCOMMITTED', 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const;

/** Options of `TransactionRunner.run`. Those of a lock apply to `lock`. */
export interface RunOptions extends Omit<LockOptions, 'tx'> {
  /** Taken before the transaction begins, and released after it ends. For no lock, leave it out: `undefined` is refused. */
  lock?: LockKeys;
  /** Default: the DataSource's, or the database's. */
  isolation?: (typeof LEVELS)[number];
  /** Default: the one that `RedisToolkitTypeOrmModule` was given. */
  dataSource?: DataSource;
}

export type Work<Result, Held = Lock | undefined> = (
  manager: EntityManager,
  lock: Held,
) => Result | PromiseLike<Result>;

function refuse(problem: string, value: unknown): never {
  throw new InvalidArgumentError(`transactions.run: ${problem}; got ${quote(value)}`);
}

/** Checks the arguments of any form of `run`. */
export function runArguments<Result>(
  first: RunOptions | Work<Result, never>,
  second?: Work<Result, never>,
): [RunOptions, Work<Result>] {
  const [options, work]: [RunOptions, unknown] = typeof first === 'function' ? [{}, first] : [first, second];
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
  // Neither a key that turned out undefined nor a misspelt `lock` may run the work unlocked.
  if (lock === undefined) {
    if ('lock' in options) refuse('lock must be a key or a list of keys, or be left out', lock);
    if (Object.keys(rest).length > 0) {
      refuse('without lock, the options are isolation and dataSource', Object.keys(rest));
    }
  }
  return [options, work as Work<Result>];
}
