export { LockBusyError, LockLostError, LockNotReplicatedError, LockUpgradeError } from './lock.errors.js';
export type { Lock, LockHolder, LockKeys, LockOptions, LockStatus, LockTerms } from './lock.types.js';
export { RedisLocks } from './redis-locks.js';
export { WithLock } from './with-lock.decorator.js';
export type { DatabaseLockRequest } from '../core/transaction.js';
