import type { Tx } from '../core/transaction.js';

/** The injection token of the {@link CounterStore} that counters use unless they are given one. */
export const COUNTER_STORE = Symbol.for('nestjs-redis-toolkit:counter-store');

/** What one flush adds to a store. */
export interface CounterFlush {
  /** A number from 0 to 3. A counter has one mark for each. */
  readonly shard: number;
  /** The mark that the shard must still have; undefined if it must have none. */
  readonly expectedMark: string | undefined;
  /** ASCII text of at most 2,000 characters, which says what the shard has flushed. */
  readonly mark: string;
  /** What to add to each id's total. */
  readonly amounts: ReadonlyMap<string, bigint>;
}

/** A store's state at one instant. */
export interface CounterReading {
  /** An id that is left out counts as 0. */
  readonly totals: ReadonlyMap<string, bigint>;
  /** By shard. */
  readonly marks: ReadonlyMap<number, string>;
}

/** A row of {@link CounterStore.top}. */
export interface CounterRank {
  readonly id: string;
  readonly total: bigint;
}

/** An event whose arguments have been checked. */
export interface StoredCounterEvent {
  readonly id: string;
  readonly eventId: string;
  readonly amount: number;
}

/** A column of the app's own table, in a row for each id. */
export interface CounterColumn {
  /** The entity's class, schema or name. Its primary key is one column: the counter's id. */
  readonly entity: object | string;
  /** The entity's property that holds the total. */
  readonly property: string;
}

/** Keeps counters' totals. Each method's `counter` is the counter's name. */
export interface CounterStore {
  /**
   * If the shard's mark is `expectedMark`, replaces it and adds the amounts, durably and all or nothing.
   * Otherwise it changes nothing and resolves to false.
   */
  add(counter: string, flush: CounterFlush): Promise<boolean>;
  /** Reads totals and marks from one snapshot, which holds every finished `add`. Either list may be empty. */
  read(counter: string, ids: readonly string[], shards: readonly number[]): Promise<CounterReading>;
  /** The highest totals, highest first. */
  top(counter: string, count: number): Promise<CounterRank[]>;
  /**
   * Needed for `record`. Remembers each new `eventId` for `keepForMs` and adds its amount, durably and all or
   * nothing. Resolves to the event ids that were new. No two of `events` have the same one.
   * After a `CountRejectedError` the events are tried again in smaller groups.
   */
  record?(
    counter: string,
    events: readonly StoredCounterEvent[],
    options: { keepForMs: number; tx?: Tx },
  ): Promise<ReadonlySet<string>>;
  /** Called now and then, to remove event ids whose time is up. It should stop soon after `signal` aborts. */
  forgetEvents?(signal: AbortSignal): Promise<void>;
  /** The spelling that the store knows an id by. Throws for an id that it cannot hold, which is then never counted. */
  normalizeId?(id: string): string;
  /** Whether it cannot hold a total below zero. Negative amounts are then refused. */
  readonly unsigned?: boolean;
  /** Needed for the `column` option. A store like this one, but with its totals in the column. */
  inColumn?(column: CounterColumn, subject: string): CounterStore;
}
