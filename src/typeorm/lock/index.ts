export { SnapshotFixedError } from './backstop.js';
export { TransactionRunner, type RunOptions } from './transaction-runner.js';
