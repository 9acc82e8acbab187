import {
  NotInTransactionError,
  type Transaction,
  type Transactions,
  type Tx,
} from '../../core/transaction.js';
import { Periods, type Definition } from '../periods.js';
import type { Series } from '../series.js';
import type { Issuer } from './issuer.js';

/** Counts in the store's row inside the caller's transaction, so that a rollback gives the numbers back. */
export class GaplessIssuer implements Issuer {
  private readonly periods: Periods<Series>;
  private readonly latestCalls = new WeakMap<Transaction, Promise<unknown>>();

  constructor(
    private readonly definition: Definition,
    private readonly transactions: Transactions,
  ) {
    this.periods = new Periods(definition, (series) => series);
  }

  take(count: number, scope: string | undefined, tx: Tx | undefined): Promise<string[]> {
    if (!tx) {
      throw new NotInTransactionError(
        `${this.definition.subject} is gapless, so it counts inside your transaction. Call next({ tx: manager }).`,
      );
    }
    const transaction = this.transactions.require(tx);
    // A caller whose other work fails rolls back without waiting, and a number taken after that would be a gap.
    let undone = false;
    transaction.afterSavepointRollback(() => (undone = true));
    const confirm = (): void => {
      if (undone || this.transactions.require(tx) !== transaction) throw new NotInTransactionError();
    };
    // A row lock does not keep apart two calls of the transaction that holds it.
    const run = (): Promise<string[]> => this.count(count, scope, tx, confirm);
    const call = this.latestCalls.get(transaction)?.then(run, run) ?? run();
    this.latestCalls.set(transaction, call);
    return call;
  }

  private async count(
    count: number,
    scope: string | undefined,
    tx: Tx,
    confirm: () => void,
  ): Promise<string[]> {
    const { calendar, store } = this.definition;
    if (calendar.dated) calendar.moveTo(await store.now(tx));
    const series = this.periods.current(scope);
    const range = await series.reserve({ size: count, atLeast: count, tx, confirm });
    if (!range) throw series.exhausted(count);
    return series.render(range.first, count);
  }
}
