import { StockConflictError } from '../../inventory/inventory.errors.js';
import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type { ItemChange } from '../../inventory/inventory.store.js';
import type { Sql } from '../sql/sql.js';
import { chunksOf, marks } from './statements.js';

/** Where the SKUs of one inventory are kept. */
export interface Shelf {
  /** Locks rows that a transaction is going to change, if it cannot leave that until then. */
  prepare?(sql: Sql, skus: string[]): Promise<void>;
  /** Whether `change` makes these changes in one statement. */
  isOneStatement(changes: ItemChange[]): boolean;
  read(sql: Sql, skus: string[]): Promise<Map<string, StockItem>>;
  create(sql: Sql, sku: string, item: Required<NewStockItem>): Promise<boolean>;
  change(sql: Sql, changes: ItemChange[]): Promise<void>;
}

type Figure = 'stock' | 'reserved' | 'sold';

/** A table with a row for each SKU. Names are ready for a statement. */
export interface StockColumns {
  readonly table: string;
  readonly sku: string;
  /** An expression for the SKU that no driver turns into a number. */
  readonly skuText: string;
  readonly figures: { stock: string } & Partial<Record<Figure, string>>;
  /** Picks the inventory's rows. */
  readonly scope: [condition: string, ...parameters: unknown[]];
  parameter(sku: string): unknown;
}

export function whereSkus(columns: StockColumns, skus: string[]): [clause: string, parameters: unknown[]] {
  const [condition, ...parameters] = columns.scope;
  return [
    `WHERE ${condition} AND ${columns.sku} IN (${marks(skus)})`,
    [...parameters, ...skus.map((sku) => columns.parameter(sku))],
  ];
}

/** Adds to the figures of SKUs, and throws rather than take any stock below zero. */
export async function addToFigures(sql: Sql, columns: StockColumns, changes: ItemChange[]): Promise<void> {
  if (changes.length === 1) return addToOne(sql, columns, changes[0]!);
  const stocks = await lockInOrder(
    sql,
    columns,
    changes.map(({ sku }) => sku),
  );
  const short = changes.find(({ sku, stock }) => stock < 0 && (stocks.get(sku) ?? 0) < -stock);
  if (short) throw new StockConflictError({ reason: 'insufficient', sku: short.sku });
  for (const chunk of chunksOf(changes)) await update(sql, columns, chunk);
}

async function addToOne(sql: Sql, columns: StockColumns, change: ItemChange): Promise<void> {
  const { sku, stock } = change;
  const matched = await update(
    sql,
    columns,
    [change],
    stock < 0 ? `AND ${columns.figures.stock} >= ${-stock}` : '',
  );
  if (matched === 0 && stock < 0) throw new StockConflictError({ reason: 'insufficient', sku });
}

/** Resolves to each SKU's stock. An UPDATE of several rows would lock them in whatever order its plan meets them. */
export async function lockInOrder(
  sql: Sql,
  columns: StockColumns,
  skus: string[],
): Promise<Map<string, number>> {
  // FOR UPDATE would wait for every transaction that has inserted a row with a foreign key to the SKU.
  const lock = sql.dialect === 'postgres' ? 'FOR NO KEY UPDATE' : 'FOR UPDATE';
  const stocks = new Map<string, number>();
  for (const chunk of chunksOf(skus)) {
    const [where, parameters] = whereSkus(columns, chunk);
    const rows = await sql.rows<{ found: string; stock: unknown }>(
      `SELECT ${columns.skuText} AS found, ${columns.figures.stock} AS stock FROM ${columns.table} ${where} ` +
        `ORDER BY ${columns.sku} ${lock}`,
      parameters,
    );
    for (const row of rows) stocks.set(row.found, Number(row.stock));
  }
  return stocks;
}

function update(sql: Sql, columns: StockColumns, changes: ItemChange[], condition = ''): Promise<number> {
  const skus = changes.map(({ sku }) => sku);
  const cased: unknown[] = [];
  const amountOf = (figure: Figure): string | number => {
    const amounts = changes.map((change) => change[figure]);
    if (amounts.every((amount) => amount === amounts[0])) return amounts[0]!;
    cased.push(...skus.map((sku) => columns.parameter(sku)));
    return `CASE ${columns.sku} ${amounts.map((amount) => `WHEN ? THEN ${amount}`).join(' ')} END`;
  };
  const figures = Object.entries(columns.figures) as [Figure, string][];
  const sums = figures.map(([figure, column]) => `${column} = COALESCE(${column}, 0) + ${amountOf(figure)}`);
  const [where, parameters] = whereSkus(columns, skus);
  return sql.execute(`UPDATE ${columns.table} SET ${sums.join(', ')} ${where} ${condition}`, [
    ...cased,
    ...parameters,
  ]);
}
