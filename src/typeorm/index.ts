export { RedisToolkitTypeOrmModule } from './typeorm.module.js';
export type { RedisToolkitTypeOrmOptions } from './typeorm.options.js';
export { CreateRedisToolkitTables } from './migration.js';
export { afterCommit, afterCompletion, afterRollback, type AfterCommitOptions } from './transaction/hooks.js';
export { trackTransactions } from './transaction/track.js';
export { TransactionAbortedError } from './transaction/tracked-transaction.js';

export {
  fakeTransactionRunner,
  SnapshotFixedError,
  TransactionRunner,
  type RunOptions,
} from './lock/index.js';
export { auditSerials, highestSerial, type PeriodAudit, type SerialAudit } from './serial/index.js';
