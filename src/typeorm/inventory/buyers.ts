import { StockConflictError } from '../../inventory/inventory.errors.js';
import type { BuyerChange, BuyerKey } from '../../inventory/inventory.store.js';
import { among, compose, parameter, type Query } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';
import { insertOrAdd } from './statements.js';
import { BUYERS } from './tables.js';

/** Throws if a count rises past its limit. */
export async function addToBuyers(sql: Sql, inventory: string, changes: BuyerChange[]): Promise<void> {
  const rows = changes.map(({ sku, buyer, units }) => ({
    inventory: sql.id(inventory),
    sku: sql.id(sku),
    buyer: sql.id(buyer),
    units,
  }));
  const { text, parameters } = insertOrAdd(sql, BUYERS, ['inventory', 'sku', 'buyer'], rows);
  await sql.execute(text, parameters);
  // The rows are locked now, so these are their last counts.
  const risen = changes.filter(({ units }) => units > 0);
  const counts = await readBuyers(sql, inventory, risen);
  const over = risen.find(({ limit }, at) => counts[at]! > limit);
  if (over) throw new StockConflictError({ reason: 'buyer-limit', sku: over.sku });
}

export async function readBuyers(sql: Sql, inventory: string, keys: BuyerKey[]): Promise<number[]> {
  if (keys.length === 0) return [];
  const isAsked = (column: keyof BuyerKey): Query =>
    among(
      sql,
      column,
      Array.from(new Set(keys.map((key) => key[column])), (text) => sql.id(text)),
    );
  const { text, parameters } = compose`SELECT sku, buyer, units FROM ${sql.table(BUYERS.name)}
    WHERE inventory = ${parameter(sql.id(inventory))} AND ${isAsked('sku')} AND ${isAsked('buyer')}`;
  const rows = await sql.rows<BuyerKey & { units: unknown }>(text, parameters);
  const counts = new Map(rows.map(({ sku, buyer, units }) => [`${sku}\0${buyer}`, Number(units)]));
  return keys.map(({ sku, buyer }) => counts.get(`${sku}\0${buyer}`) ?? 0);
}
