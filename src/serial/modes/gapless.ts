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
    // A row lock does not keep apart two calls of the transaction that holds it.
    const transaction = this.transactions.require(tx);
    const run = (): Promise<string[]> => this.count(count, scope, tx);
    const call = this.latestCalls.get(transaction)?.then(run, run) ?? run();
    this.latestCalls.set(transaction, call);
    return call;
  }

  private async count(count: number, scope: string | undefined, tx: Tx): Promise<string[]> {
    const { calendar, store } = this.definition;
    if (calendar.dated) calendar.moveTo(await store.now(tx));
    const series = this.periods.current(scope);
    const range = await series.reserve({ size: count, atLeast: count, tx });
    if (!range) throw series.exhausted(count);
    return series.render(range.first, count);
  }
}
