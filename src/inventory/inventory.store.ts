import type { Tx } from '../core/transaction.js';
import type { StockItem, StockTerms, NewStockItem } from './inventory.js';

/** The injection token of the {@link InventoryStore} that inventories use by default. */
export const INVENTORY_STORE = Symbol.for('nestjs-redis-toolkit:inventory-store');

/** A table of the app's own that holds the stock. The names are properties of the entity. */
export interface StockTable {
  /** The entity's class, schema or name. */
  entity: object | string;
  /** A unique text, integer or UUID column. */
  sku: string;
  /** An integer column: the units that can be sold. */
  stock: string;
  /** A decimal column. */
  price?: string;
}

/** What happens to an entry when it falls due. */
export type EntryTask = 'expire' | 'report' | 'prune';

/** What is remembered of an id. */
export interface EntryRow {
  id: string;
  /** 1 adds the row. Any other replaces the row of the revision before it. */
  revision: number;
  body: string;
  task: EntryTask;
  /** In milliseconds since 1970. */
  dueAt: number;
}

/** Amounts to add to a SKU's figures, and terms to set. */
export interface ItemChange {
  sku: string;
  stock: number;
  reserved: number;
  sold: number;
  terms?: StockTerms;
}

/** Names the count of one buyer's units of one SKU. */
export interface BuyerKey {
  sku: string;
  buyer: string;
}

/** Units to add to a buyer's count, which must not rise past `limit`. */
export interface BuyerChange extends BuyerKey {
  units: number;
  limit: number;
}

/** Changes to apply together. Each list is sorted, and rows that are locked in its order cannot deadlock. */
export interface StockChanges {
  entries: EntryRow[];
  buyers: BuyerChange[];
  items: ItemChange[];
}

/** The durable rows of one inventory. Reads see all that has been committed, and compare text exactly. */
export interface InventoryRows {
  /** Unknown SKUs are left out. */
  items(skus: string[]): Promise<Map<string, StockItem>>;
  /** The count for each key, in order. A missing one is 0. */
  bought(keys: BuyerKey[]): Promise<number[]>;
  /** Bodies by id. Unknown ids are left out. */
  entries(ids: string[]): Promise<Map<string, string>>;
  /** Resolves to false, and changes nothing, if the SKU exists. */
  create(sku: string, item: Required<NewStockItem>, tx?: Tx): Promise<boolean>;
  /**
   * Applies all the changes or none. Throws `StockConflictError` if an entry is not at the revision before,
   * a buyer would pass the limit or stock would fall below zero, and `OutcomeUnknownError` if it cannot tell
   * whether it committed. An error rolls `tx` back.
   */
  apply(changes: StockChanges, tx?: Tx): Promise<void>;
  /** Called when a change joins `tx`, for a store that cannot leave its locks until `apply`. */
  prepare?(skus: string[], tx: Tx): Promise<void>;
  /** Ids of the entries whose task is due at `now`, oldest first. */
  due(task: EntryTask, now: number, limit: number): Promise<string[]>;
  /** Deletes entries that are due for `prune`, and resolves to how many. */
  prune(now: number, limit: number): Promise<number>;
}

/** Has the last word on stock. */
export interface InventoryStore {
  /** Does no I/O. */
  open(inventory: string, table?: StockTable): InventoryRows;
}
