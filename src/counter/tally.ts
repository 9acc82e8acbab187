import type { Tx } from '../core/transaction.js';
import type { CounterRank, StoredCounterEvent } from './counter-store.js';

/** Where a counter's totals live. Its arguments have been checked. */
export interface Tally {
  increment(id: string, amount: number, visitor: string | undefined): Promise<boolean>;
  record(event: StoredCounterEvent, tx: Tx | undefined): Promise<boolean>;
  read(id: string): Promise<bigint>;
  top(count: number): Promise<CounterRank[]>;
  flush(): Promise<void>;
}
