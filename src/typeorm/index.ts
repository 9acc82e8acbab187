export { RedisToolkitTypeOrmModule } from './typeorm.module.js';
export type { RedisToolkitTypeOrmOptions } from './typeorm.options.js';
export { CreateRedisToolkitTables } from './migration.js';
export { afterCommit, afterCompletion, afterRollback, type AfterCommitOptions } from './transaction/hooks.js';
export { trackTransactions } from './transaction/track.js';
export { TransactionAbortedError } from './transaction/tracked-transaction.js';

export * from './cache/index.js';
export * from './counter/index.js';
export * from './inventory/index.js';
export * from './lock/index.js';
export * from './serial/index.js';
