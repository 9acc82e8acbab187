import type { Query } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';

export type Amount = readonly [id: string, amount: bigint];

/** Where the SQL store keeps totals: in our table, or in a column of the app's. */
export interface Totals {
  readonly unsigned: boolean;
  /** Adds to the totals of distinct ids, locking their rows in the order given. */
  add(sql: Sql, counter: string, amounts: readonly Amount[]): Promise<void>;
  /** Selects the `id` and `total` of at least one id. */
  select(sql: Sql, counter: string, ids: readonly string[]): Promise<Query> | Query;
  /** Selects the `id` and `total` of the highest rows. */
  top(sql: Sql, counter: string, count: number): Query;
  normalizeId(id: string): string;
}

/** An expression as exact text, whatever its type and collation. */
export const asText = (sql: Sql, expression: string): string =>
  sql.dialect === 'postgres' ? `CAST(${expression} AS text) COLLATE "C"` : `CAST(${expression} AS BINARY)`;
