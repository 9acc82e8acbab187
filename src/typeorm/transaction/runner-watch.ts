import type { DataSource, QueryRunner } from 'typeorm';
import type { TransactionOutcome } from '../../core/transaction.js';
import { dialectOf } from '../sql/dialect.js';
import { wasRefused } from '../sql/failure.js';
import { runHooks, type Task } from './hook-scopes.js';
import { controlOf, type Control } from './statement.js';
import { TrackedTransaction, TransactionAbortedError } from './tracked-transaction.js';

const MYSQL_IN_TRANSACTION = 1;

type Send = () => Promise<unknown>;

/**
 * Follows the transactions of one QueryRunner by the statements that pass through it. A subscriber could not:
 * it hears "commit" for a savepoint and for an aborted transaction, and nothing when a connection dies.
 */
export class RunnerWatch {
  current?: TrackedTransaction;
  /** The runner is released as soon as its transaction ends, so hooks wait until its connection is free. */
  borrowed = false;

  private due: Task[] = [];
  private readonly raw: (statement: string) => Promise<unknown>;

  constructor(
    private readonly dataSource: DataSource,
    private readonly runner: QueryRunner,
  ) {
    const query = runner.query.bind(runner) as (...args: unknown[]) => Promise<unknown>;
    this.raw = query;
    runner.query = ((statement: string, ...rest: unknown[]) =>
      this.onStatement(controlOf(statement), () => query(statement, ...rest))) as QueryRunner['query'];

    // Hooks run after these return, when TypeORM too knows that the transaction is over.
    for (const method of ['commitTransaction', 'rollbackTransaction'] as const) {
      const end = runner[method].bind(runner);
      runner[method] = () => end().finally(() => (this.borrowed ? undefined : this.runDueHooks()));
    }

    const release = runner.release.bind(runner);
    runner.release = async () => {
      if (this.current?.isUsed) await this.abandon();
      await release().finally(() => this.runDueHooks());
    };
  }

  private onStatement(control: Control, send: Send): Promise<unknown> {
    const transaction = this.current;
    if (!transaction) return control.kind === 'begin' ? this.begin(send) : send();
    if (control.kind === 'commit') return this.commit(transaction, send);
    if (control.kind === 'rollback') return send().finally(() => this.end('rolledBack'));
    return this.inside(transaction, control, send);
  }

  private async begin(send: Send): Promise<unknown> {
    const result = await send();
    this.current = new TrackedTransaction(this.dataSource, this.runner);
    return result;
  }

  private async inside(transaction: TrackedTransaction, control: Control, send: Send): Promise<unknown> {
    if (transaction.aborted && transaction.isUsed) {
      // The savepoint went with the transaction. Succeeding lets TypeORM unwind to the outermost level.
      if (control.kind === 'rollbackTo') return undefined;
      throw new TransactionAbortedError(transaction.failure);
    }
    let result: unknown;
    try {
      result = await send();
    } catch (error) {
      await this.noteFailure(transaction, error);
      throw error;
    }
    if (control.kind === 'savepoint') transaction.hooks.begin(control.savepoint);
    if (control.kind === 'release') transaction.hooks.release(control.savepoint);
    if (control.kind === 'rollbackTo') {
      transaction.failure = undefined;
      await runHooks(transaction.hooks.rollBackTo(control.savepoint));
    }
    return result;
  }

  private async noteFailure(transaction: TrackedTransaction, error: unknown): Promise<void> {
    if (dialectOf(this.dataSource) !== 'mysql') {
      transaction.failure ??= error;
    } else if (!transaction.aborted) {
      // Some MySQL errors undo one statement and some the whole transaction; the server's status says which.
      const reply = (await this.raw('DO 0').catch(() => ({ serverStatus: 0 }))) as { serverStatus: number };
      if (reply.serverStatus & MYSQL_IN_TRANSACTION) return;
      transaction.aborted = true;
      transaction.failure = error;
    }
  }

  private async commit(transaction: TrackedTransaction, send: Send): Promise<unknown> {
    if (transaction.isUsed) {
      try {
        await this.assertSound(transaction);
        // A step may add more steps, which this loop reaches too.
        for (const step of transaction.hooks.steps) await step();
        await this.assertSound(transaction);
      } catch (error) {
        await this.abandon();
        throw error;
      }
    }
    try {
      const result = await send();
      this.end('committed');
      return result;
    } catch (error) {
      this.end(wasRefused(error) ? 'rolledBack' : 'unknown');
      throw error;
    }
  }

  // PostgreSQL answers the COMMIT of an aborted transaction with success, and rolls back.
  private async assertSound(transaction: TrackedTransaction): Promise<void> {
    if (transaction.failure === undefined) return;
    const sound =
      !transaction.aborted &&
      (await this.raw('SELECT 1').then(
        () => true,
        () => false,
      ));
    if (!sound) throw new TransactionAbortedError(transaction.failure);
    transaction.failure = undefined;
  }

  // If ROLLBACK fails, the connection is dead and the server rolls back by itself.
  private async abandon(): Promise<void> {
    await this.raw('ROLLBACK').catch(() => undefined);
    this.end('rolledBack');
  }

  private end(outcome: TransactionOutcome): void {
    this.due.push(...(this.current?.hooks.complete(outcome) ?? []));
    this.current = undefined;
  }

  private runDueHooks(): Promise<void> {
    const hooks = this.due;
    this.due = [];
    return runHooks(hooks);
  }
}
