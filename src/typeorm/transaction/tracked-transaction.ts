import { HttpStatus } from '@nestjs/common';
import type { DataSource, QueryRunner } from 'typeorm';
import { messageOf, RedisToolkitError } from '../../core/errors.js';
import {
  NotInTransactionError,
  type DatabaseLockRequest,
  type Transaction,
  type TransactionOutcome,
} from '../../core/transaction.js';
import { Backstop } from '../lock/backstop.js';
import type { History } from './history.js';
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

/** A transaction's connection, for the toolkit's own statements, which wait for nothing. */
export interface Session {
  query(statement: string, ...rest: unknown[]): Promise<unknown>;
  /** For a statement that touches no table, so that the transaction still counts as empty. */
  unnoted(statement: string): Promise<unknown>;
  /** Closes the connection, so that the server ends all that it holds and the pool does not reuse it. */
  discard(): Promise<void>;
}

/** One outermost transaction on a TypeORM QueryRunner. */
export class TrackedTransaction implements Transaction {
  readonly hooks = new HookScopes();
  /** The first error since the transaction was last known to be sound. */
  failure?: unknown;
  /** MySQL has rolled it back, and would commit each further statement alone. */
  aborted = false;
  /** COMMIT or ROLLBACK is on its way, so it is too late for a lock or a store's statement. */
  ending = false;
  /** The app's statements that have no answer yet. */
  readonly running = new Set<Promise<unknown>>();
  backstop?: Backstop;
  /** Work of the toolkit's that the app's statements must wait for. It never rejects. */
  interposed?: Promise<void>;
  /** Why it must not go on: it lacks a lock that its work relies on. */
  veto?: Error;

  constructor(
    readonly dataSource: DataSource,
    readonly runner: QueryRunner,
    readonly session: Session,
    readonly history: History,
  ) {}

  /** A transaction that the toolkit has no part in behaves as it does in plain TypeORM. */
  get isUsed(): boolean {
    return !this.hooks.isEmpty;
  }

  requireOpen(): void {
    if (this.ending) throw new NotInTransactionError('The transaction ended before this call did.');
  }

  beforeCommit(step: Task): void {
    this.hooks.steps.push(step);
  }

  afterCompletion(hook: (outcome: TransactionOutcome) => unknown, { first = false } = {}): void {
    this.hooks.onCompletion(hook, first);
  }

  afterSavepointRollback(hook: Task): void {
    this.hooks.undos.push(hook);
  }

  lock(request: DatabaseLockRequest): Promise<boolean> {
    return this.interpose(async () => {
      if (this.aborted) throw new TransactionAbortedError(this.failure);
      const taken = await (this.backstop ??= new Backstop(this)).take(request);
      if (!taken && request.orFail) throw request.orFail();
      return taken;
    }, request.orFail !== undefined);
  }

  /** Runs `work` alone on the connection. If it is `vital`, its failure is the transaction's. */
  interpose<Result>(work: () => Promise<Result>, vital: boolean): Promise<Result> {
    const result = (this.interposed ?? Promise.resolve()).then(work);
    const done = (error?: unknown): void => {
      // If a statement failed, PostgreSQL has aborted the transaction.
      if (!(error instanceof RedisToolkitError)) this.failure ??= error;
      if (vital) this.veto ??= error as Error | undefined;
      if (this.interposed === interposed) this.interposed = undefined;
    };
    const interposed = (this.interposed = result.then(() => done(), done));
    return result;
  }

  /** Resolves when the app's statements may run. */
  async ready(): Promise<void> {
    while (this.interposed) await this.interposed;
    if (this.veto) throw this.veto;
  }
}
