export { RedisToolkitModule } from './toolkit.module.js';
export type { RedisToolkitAsyncOptions, RedisToolkitOptions } from './toolkit.options.js';
export type { FeatureAsyncOptions, FeatureOptions } from './handle-providers.js';

export type { Durability } from './core/definitions.js';
export type { Duration } from './core/duration.js';
export type { Id } from './core/id.js';
export {
  InvalidArgumentError,
  InvalidOptionsError,
  OutcomeUnknownError,
  RedisToolkitError,
  RedisUnavailableError,
  ScriptFailedError,
  StoreUnavailableError,
  UsageError,
} from './core/errors.js';
export { NotInTransactionError, TRANSACTION_ADAPTER } from './core/transaction.js';
export type { Transaction, TransactionAdapter, TransactionOutcome, Tx } from './core/transaction.js';

export type { CheckName } from './diagnostics/checks/finding.js';
export { onEvent, type RedisToolkitEvents } from './diagnostics/on-event.js';

export * from './cache/index.js';
export * from './counter/index.js';
export * from './inventory/index.js';
export * from './lock/index.js';
export * from './ratelimit/index.js';
export * from './serial/index.js';
