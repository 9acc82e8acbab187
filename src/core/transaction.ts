import { Inject, Injectable, Optional } from '@nestjs/common';
import { UsageError } from './errors.js';

/** Stands for an open SQL transaction. With TypeORM, it is the transaction's `EntityManager` or `QueryRunner`. */
export type Tx = object;

/** `unknown` means that COMMIT was sent and no answer came: it may have landed, or may still land. */
export type TransactionOutcome = 'committed' | 'rolledBack' | 'unknown';

/** Asks for the database's own locks on keys that the caller holds in Redis. */
export interface DatabaseLockRequest {
  /** To be taken in this order. */
  readonly locks: readonly { key: string; shared: boolean }[];
  /** Given when the locks were taken earlier. Call it if statements have run: it rejects if they are lost. */
  verify?(): Promise<unknown>;
  /** Sleeps before another try. It resolves to false when the wait is over. */
  pause(ms: number): Promise<boolean>;
  /** Given when nobody awaits the result: any failure must fail the transaction, with this error if busy. */
  orFail?(): Error;
}

/** An open transaction, as the features see it. There is one object for each outermost transaction. */
export interface Transaction {
  /**
   * Runs just before the outermost COMMIT; its error rolls the transaction back.
   * It is dropped if the savepoint that is open now rolls back.
   */
  beforeCommit(step: () => unknown): void;
  /**
   * Runs once after the outermost transaction ends; its error is reported, not thrown.
   * The outcome is `rolledBack` if the savepoint that is open now rolled back.
   * Hooks run in order, those with `first` before the others.
   */
  afterCompletion(hook: (outcome: TransactionOutcome) => unknown, options?: { first?: boolean }): void;
  /**
   * Runs as soon as a savepoint that is open now rolls back, while the transaction goes on.
   * All such hooks are called before any is awaited.
   */
  afterSavepointRollback(hook: () => unknown): void;
  /**
   * Takes locks in the database until the transaction ends, and resolves to false if they stay busy.
   * It rejects if the transaction already reads from a fixed snapshot.
   * The transaction's other statements wait meanwhile. Without this method, a lock refuses the `tx`.
   */
  lock?(request: DatabaseLockRequest): Promise<boolean>;
}

/** Connects the toolkit to an ORM's transactions. Provide it from a global module, as `TRANSACTION_ADAPTER`. */
export interface TransactionAdapter {
  /** The transaction that is open on `tx`, if any. */
  find(tx: Tx): Transaction | undefined;
}

/** The injection token of the {@link TransactionAdapter}. */
export const TRANSACTION_ADAPTER = Symbol.for('nestjs-redis-toolkit:transaction-adapter');

/** A `tx` was given that has no open transaction. */
export class NotInTransactionError extends UsageError<'NOT_IN_TRANSACTION'> {
  constructor(
    message = 'This tx has no open transaction. Pass the manager that dataSource.transaction() or ' +
      'transactions.run() hands to its callback, and use it before the callback ends.',
  ) {
    super('NOT_IN_TRANSACTION', message);
  }
}

/** Turns a caller's `tx` into its open transaction. */
@Injectable()
export class Transactions {
  constructor(@Optional() @Inject(TRANSACTION_ADAPTER) private readonly adapter?: TransactionAdapter) {}

  require(tx: Tx): Transaction {
    if (!this.adapter) {
      throw new NotInTransactionError(
        'A tx was given, but RedisToolkitTypeOrmModule.forRoot() is not imported.',
      );
    }
    const transaction = this.adapter.find(tx);
    if (!transaction) throw new NotInTransactionError();
    return transaction;
  }
}
