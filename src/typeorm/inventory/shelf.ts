import type { Tx } from '../../core/transaction.js';
import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type { ItemChange } from '../../inventory/inventory.store.js';
import type { Sql, SqlSyntax } from '../sql/sql.js';
import type { Step } from './steps.js';

/** Where the SKUs of one inventory are kept. */
export interface Shelf {
  /** Whether `create` is one statement, and so needs no transaction. */
  readonly createsAtOnce?: boolean;
  read(sql: Sql, skus: string[]): Promise<Map<string, StockItem>>;
  create(sql: Sql, sku: string, item: Required<NewStockItem>): Promise<boolean>;
  /** Locks rows that a transaction is going to change, if it cannot leave that until then. */
  prepare?(sql: Sql, skus: string[]): Promise<void>;
  /** Runs a write to these SKUs, and tells the caches of their rows. */
  announce?<Result>(skus: string[], tx: Tx | undefined, write: () => Promise<Result>): Promise<Result>;
  /** They throw `Shortage` rather than take any stock below zero. */
  figureSteps(syntax: SqlSyntax, changes: ItemChange[]): Step[];
  /** They follow the figures' steps, which lock the rows. */
  termSteps(syntax: SqlSyntax, changes: ItemChange[]): Step[];
}
