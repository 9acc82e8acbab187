import { HttpStatus } from '@nestjs/common';
import type { DataSource, QueryRunner } from 'typeorm';
import { messageOf, RedisToolkitError } from '../../core/errors.js';
import type { Transaction, TransactionOutcome } from '../../core/transaction.js';
import { HookScopes, type Task } from './hook-scopes.js';

/** The database had already given up the transaction, over an error that the app caught. */
export class TransactionAbortedError extends RedisToolkitError<'TRANSACTION_ABORTED'> {
  constructor(cause: unknown) {
    const message =
      `The database rolled this transaction back after an error that was caught: ${messageOf(cause)}. ` +
      'Let the error propagate, or run the statement in a nested transaction.';
    super('TRANSACTION_ABORTED', HttpStatus.SERVICE_UNAVAILABLE, message, cause);
  }
}

/** One outermost transaction on a TypeORM QueryRunner. */
export class TrackedTransaction implements Transaction {
  readonly hooks = new HookScopes();
  /** The first error since the transaction was last known to be sound. */
  failure?: unknown;
  /** MySQL has rolled it back, and would commit each further statement alone. */
  aborted = false;

  constructor(
    readonly dataSource: DataSource,
    readonly runner: QueryRunner,
  ) {}

  /** A transaction that the toolkit has no part in behaves as it does in plain TypeORM. */
  get isUsed(): boolean {
    return !this.hooks.isEmpty;
  }

  beforeCommit(step: Task): void {
    this.hooks.steps.push(step);
  }

  afterCompletion(hook: (outcome: TransactionOutcome) => unknown): void {
    this.hooks.completions.push({ hook, undone: false });
  }

  afterSavepointRollback(hook: Task): void {
    this.hooks.undos.push(hook);
  }
}
