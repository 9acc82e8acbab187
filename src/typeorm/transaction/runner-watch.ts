import { QueryRunnerAlreadyReleasedError, type DataSource, type QueryRunner } from 'typeorm';
import { commitUnknown } from '../../core/events.js';
import { NotInTransactionError, type TransactionOutcome } from '../../core/transaction.js';
import { dialectOf } from '../sql/dialect.js';
import { wasRefused } from '../sql/failure.js';
import { History, isolationIn } from './history.js';
import { runHooks, type Task } from './hook-scopes.js';
import { controlOf, type Control } from './statement.js';
import { TrackedTransaction, TransactionAbortedError, type Session } from './tracked-transaction.js';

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
  /** SQLite hands this one runner to everybody, so a release says nothing about its transaction. */
  shared = false;

  private due: Task[] = [];
  /** MySQL sets a transaction's level before it begins. */
  private nextIsolation?: string;
  private committing?: Promise<unknown>;
  private closing?: Promise<void>;
  private cleaning?: Promise<void>;
  private readonly raw: Session['query'];

  constructor(
    private readonly dataSource: DataSource,
    private readonly runner: QueryRunner,
  ) {
    const senders = runner as unknown as Record<'query' | 'stream', Session['query']>;
    this.raw = senders.query.bind(runner);
    for (const method of ['query', 'stream'] as const) {
      const send = senders[method].bind(runner);
      senders[method] = (statement, ...rest) => this.onStatement(statement, () => send(statement, ...rest));
    }

    // Hooks run after these return, when TypeORM too knows that the transaction is over.
    for (const method of ['commitTransaction', 'rollbackTransaction'] as const) {
      const end = runner[method].bind(runner);
      runner[method] = () => end().finally(() => this.afterEnd());
    }

    const release = runner.release.bind(runner);
    runner.release = async () => {
      if (this.current && !this.shared) await (this.closing ??= this.close());
      if (this.cleaning) await this.cleaning;
      await release().finally(() => {
        this.closing = undefined;
        return this.runDueHooks();
      });
    };
  }

  /** Ends the transaction of a runner that is being released, as TypeORM does to busy ones on shutdown. */
  private async close(): Promise<void> {
    await this.committing?.catch(() => undefined);
    if (this.current?.isUsed) await this.abandon(this.current);
    this.current = undefined;
  }

  private onStatement(statement: string, send: Send): Promise<unknown> {
    // Behind our ROLLBACK, a write would commit alone, and a COMMIT would succeed with nothing to commit.
    if (this.closing) return Promise.reject(new QueryRunnerAlreadyReleasedError());
    const control = controlOf(statement);
    const transaction = this.current;
    if (!transaction) {
      if (control.kind === 'begin') return this.begin(statement, send);
      this.nextIsolation = isolationIn(statement);
      return send();
    }
    if (control.kind === 'rollback') transaction.ending = true;
    if (transaction.interposed)
      return transaction.interposed.then(() => this.resume(transaction, statement, send));
    if (control.kind === 'commit' || control.kind === 'rollback') {
      const ended =
        control.kind === 'commit'
          ? (this.committing = this.commit(transaction, send))
          : send().finally(() => this.end('rolledBack'));
      // A transaction that was begun in plain SQL has no `commitTransaction` around its end.
      return this.runner.isTransactionActive ? ended : ended.finally(() => this.afterEnd());
    }
    transaction.history.note(statement, control);
    const running = this.inside(transaction, control, send);
    transaction.running.add(running);
    return running.finally(() => transaction.running.delete(running));
  }

  private resume(transaction: TrackedTransaction, statement: string, send: Send): Promise<unknown> {
    // Outside the transaction that it was meant for, the statement would commit alone.
    if (this.current !== transaction)
      throw new NotInTransactionError('The transaction ended before this statement ran.');
    return this.onStatement(statement, send);
  }

  private async begin(statement: string, send: Send): Promise<unknown> {
    const result = await send();
    const history = new History(
      statement,
      dialectOf(this.dataSource) === 'mysql' ? this.nextIsolation : undefined,
    );
    this.nextIsolation = undefined;
    const session: Session = {
      query: (...args) => {
        history.hasRun = true;
        return this.raw(...args);
      },
      unnoted: this.raw,
      discard: () => this.discard(),
    };
    this.current = new TrackedTransaction(this.dataSource, this.runner, session, history);
    return result;
  }

  private async inside(transaction: TrackedTransaction, control: Control, send: Send): Promise<unknown> {
    if (transaction.aborted && transaction.isUsed) {
      // The savepoint went with the transaction. Succeeding lets TypeORM unwind to the outermost level.
      if (control.kind === 'rollbackTo') return undefined;
      throw new TransactionAbortedError(transaction.failure);
    }
    if (transaction.veto && control.kind !== 'rollbackTo') throw transaction.veto;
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
      // Together: while one waited for a server, an abandoned call could go on without having been told.
      await Promise.all(transaction.hooks.rollBackTo(control.savepoint).map((undo) => runHooks([undo])));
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
        transaction.ending = true;
        await transaction.ready();
        await this.assertSound(transaction);
      } catch (error) {
        await this.abandon(transaction);
        throw error;
      }
    }
    transaction.ending = true;
    try {
      const result = await send();
      await this.end('committed');
      return result;
    } catch (error) {
      if (!wasRefused(error)) commitUnknown({ error });
      await this.end(wasRefused(error) ? 'rolledBack' : 'unknown');
      throw error;
    }
  }

  // PostgreSQL answers the COMMIT of an aborted transaction with success, and rolls back.
  private async assertSound(transaction: TrackedTransaction): Promise<void> {
    // A statement that nobody awaits may yet fail.
    while (transaction.running.size > 0) await Promise.allSettled(transaction.running);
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
  private async abandon(transaction: TrackedTransaction): Promise<void> {
    transaction.ending = true;
    while (transaction.interposed) await transaction.interposed;
    await this.raw('ROLLBACK').catch(() => undefined);
    await this.end('rolledBack');
  }

  private async discard(): Promise<void> {
    // A runner that was released has no connection of its own any more.
    if (this.runner.isReleased) return;
    const connection = (await this.runner.connect()) as { destroy?(): void; end(): Promise<void> };
    if (connection.destroy) connection.destroy();
    else await connection.end();
  }

  private end(outcome: TransactionOutcome): Promise<void> | undefined {
    const transaction = this.current;
    if (!transaction) return undefined;
    this.current = undefined;
    this.due.push(...transaction.hooks.complete(outcome));
    return (this.cleaning = transaction.backstop?.release());
  }

  private afterEnd(): Promise<void> | undefined {
    return this.borrowed ? undefined : this.runDueHooks();
  }

  private runDueHooks(): Promise<void> {
    const hooks = this.due;
    this.due = [];
    return runHooks(hooks);
  }
}
