export { SnapshotFixedError } from './backstop.js';
export { fakeTransactionRunner } from './fake-transaction-runner.js';
export type { RunOptions } from './run-arguments.js';
export { TransactionRunner } from './transaction-runner.js';
