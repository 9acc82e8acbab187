import { StockConflictError } from '../../inventory/inventory.errors.js';
import type { StockTerms } from '../../inventory/inventory.js';
import type { ItemChange } from '../../inventory/inventory.store.js';
import { among, compose, joined, parameter, type Part, type Query } from '../sql/query.js';
import type { Sql, SqlSyntax } from '../sql/sql.js';
import { caseOf, chunksOf } from './statements.js';
import type { Step } from './steps.js';

type Figure = 'stock' | 'reserved' | 'sold';

/** A table with a row for each SKU. Names are ready for a statement. */
export interface StockColumns {
  readonly table: string;
  readonly sku: string;
  readonly figures: { stock: string } & Partial<Record<Figure, string>>;
  /** Picks the inventory's rows. */
  readonly scope: Part;
  /** A SKU as a parameter. */
  readonly keyOf: (sku: string) => unknown;
}

/** Some SKU has too little stock. An UPDATE does not say which of its rows it missed. */
export class Shortage extends StockConflictError {}

export function whereSkus(syntax: SqlSyntax, columns: StockColumns, skus: string[]): Query {
  return compose`WHERE ${columns.scope} AND ${among(syntax, columns.sku, skus.map(columns.keyOf))}`;
}

/** Locks rows in the order of their SKUs, and resolves to how many there are. */
export async function lockRows(sql: Sql, columns: StockColumns, skus: string[]): Promise<number> {
  if (skus.length === 0) return 0;
  const { text, parameters } = lockInOrder(sql, columns, skus);
  return (await sql.rows(text, parameters)).length;
}

function lockInOrder(syntax: SqlSyntax, columns: StockColumns, skus: string[]): Query {
  const { table, sku } = columns;
  // FOR UPDATE would wait for every transaction that has inserted a row with a foreign key to the SKU.
  const lock = syntax.dialect === 'postgres' ? 'FOR NO KEY UPDATE' : 'FOR UPDATE';
  return compose`SELECT ${sku} FROM ${table} ${whereSkus(syntax, columns, skus)} ORDER BY ${sku} ${lock}`;
}

export function addToFigures(syntax: SqlSyntax, columns: StockColumns, changes: ItemChange[]): Step[] {
  return chunksOf(changes).map((chunk) => ({
    statement: updateFigures(syntax, columns, chunk),
    expected: {
      rows: chunk.length,
      // A SKU that takes no stock may have been deleted since it was ordered.
      async otherwise(sql, matched) {
        const others = chunk.filter(({ stock }) => stock >= 0).map(({ sku }) => sku);
        if (matched - (await lockRows(sql, columns, others)) < chunk.length - others.length)
          throw new Shortage();
      },
    },
  }));
}

function updateFigures(syntax: SqlSyntax, columns: StockColumns, changes: ItemChange[]): Query {
  const { table, sku, figures } = columns;
  const skus = changes.map((change) => change.sku);
  const keys = skus.map(columns.keyOf);
  const each = (amountOf: (change: ItemChange) => number): Part =>
    caseOf(syntax, sku, keys, changes.map(amountOf));
  const sums = (Object.entries(figures) as [Figure, string][]).map(
    ([figure, column]) => compose`${column} = COALESCE(${column}, 0) + ${each((change) => change[figure])}`,
  );
  const least = each(({ stock }) => (stock < 0 ? -stock : Number.MIN_SAFE_INTEGER));
  const update = compose`UPDATE ${table} SET ${joined(sums)}
    ${whereSkus(syntax, columns, skus)} AND COALESCE(${figures.stock}, 0) >= ${least}`;
  if (skus.length === 1) return update;
  // Left alone, an UPDATE locks rows in whatever order its plan meets them, and two of them could deadlock.
  return syntax.dialect === 'postgres'
    ? compose`${update} AND (SELECT count(*) FROM (${lockInOrder(syntax, columns, skus)}) AS locked) > 0`
    : compose`${update} ORDER BY ${sku}`;
}

/** Sets the terms that `names` gives a column for. */
export function setTerms(
  syntax: SqlSyntax,
  columns: StockColumns,
  changes: ItemChange[],
  names: Partial<Record<keyof StockTerms, string>>,
): Step[] {
  const named = Object.entries(names) as [keyof StockTerms, string][];
  const changed = changes.filter(({ terms }) => terms && named.some(([term]) => terms[term] !== undefined));
  return chunksOf(changed).map((chunk) => {
    const assignments = named.map(([term, column]) => {
      const given = chunk.filter(({ terms }) => terms![term] !== undefined);
      const keys = given.map(({ sku }) => columns.keyOf(sku));
      const values = given.map(({ terms }) => terms![term]!);
      return compose`${column} = ${caseOf(syntax, columns.sku, keys, values, { write: parameter, otherwise: column })}`;
    });
    const skus = chunk.map(({ sku }) => sku);
    return {
      statement: compose`UPDATE ${columns.table} SET ${joined(assignments)} ${whereSkus(syntax, columns, skus)}`,
    };
  });
}
