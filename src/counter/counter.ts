import type { Id } from '../core/id.js';
import type { Tx } from '../core/transaction.js';

/** Options of {@link Counter.increment}. */
export interface IncrementOptions {
  /** A whole number, which may be negative. Default 1. */
  amount?: number;
  /** Counts only this visitor's first increment of the id in each `visitorWindow`. */
  visitor?: Id;
}

/** An event for {@link Counter.record}. */
export interface CounterEvent {
  /** What is counted. */
  id: Id;
  /** Unique to the event within this counter, and the same each time that it is delivered. */
  eventId: Id;
  /** A whole number, which may be negative. Default 1. */
  amount?: number;
}

/** Options of {@link Counter.record}. */
export interface RecordOptions {
  /** Counts the event in this transaction, so that it commits or rolls back with it. */
  tx?: Tx;
}

/** A row of {@link Counter.top}. */
export interface CounterTotal {
  id: string;
  total: number;
}

/** A total for each id, such as views by article. */
export interface Counter {
  /** Adds 1, or an amount, in Redis. Resolves to false when a `visitor` has been counted already. */
  increment(id: Id, amountOrOptions?: number | IncrementOptions): Promise<boolean>;
  /** Counts an event exactly once, in the store, with or without Redis. Resolves to false for a duplicate. */
  record(event: CounterEvent, options?: RecordOptions): Promise<boolean>;
  /** The total, flushed or not; 0 for an id that was never counted. With Redis down, the flushed part. */
  get(id: Id): Promise<number>;
  /** The totals, in the order of `ids`. */
  getMany(ids: readonly Id[]): Promise<number[]>;
  /** The highest totals, highest first. It flushes first. */
  top(count: number): Promise<CounterTotal[]>;
  /** Resolves when every increment that has resolved, in any process, is in the store. */
  flush(): Promise<void>;
}
