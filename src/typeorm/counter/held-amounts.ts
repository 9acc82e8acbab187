import { CountRejectedError } from '../../counter/counter.errors.js';
import { inSavepoint } from '../sql/atomically.js';
import { repeated } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';
import { TableTotals } from './table-totals.js';
import type { Amount } from './totals.js';

/** Amounts that the app's column could not take. They wait here, so that the other ids of a flush need not. */
export const HELD = new TableTotals('counter_held');

/** Adds the amounts, with what was held for their ids. Holds those that `add` rejects, and resolves to their ids. */
export async function addOrHold(
  sql: Sql,
  counter: string,
  amounts: readonly Amount[],
  add: (amounts: readonly Amount[]) => Promise<void>,
): Promise<string[]> {
  const rejected = await findRejected(sql, await takeHeld(sql, counter, amounts), add);
  if (rejected.length > 0) await HELD.add(sql, counter, rejected);
  return rejected.map(([id]) => id);
}

async function takeHeld(sql: Sql, counter: string, amounts: readonly Amount[]): Promise<Amount[]> {
  const from = (count: number): string =>
    `FROM ${sql.table('counter_held')} WHERE counter = ? AND id IN (${repeated(count)})`;
  const parameters = (ids: Iterable<string>): unknown[] => [counter, ...ids].map((text) => sql.id(text));
  const rows = await sql.rows<{ id: string; total: string | number }>(
    `SELECT id, total ${from(amounts.length)} ORDER BY id FOR UPDATE`,
    parameters(amounts.map(([id]) => id)),
  );
  const held = new Map(rows.map(({ id, total }) => [id, BigInt(total)]));
  if (held.size > 0) await sql.execute(`DELETE ${from(held.size)}`, parameters(held.keys()));
  return amounts.map(([id, amount]) => [id, amount + (held.get(id) ?? 0n)]);
}

/** Adds all that it can, by halving what is rejected. */
async function findRejected(
  sql: Sql,
  amounts: readonly Amount[],
  add: (amounts: readonly Amount[]) => Promise<void>,
): Promise<readonly Amount[]> {
  try {
    await inSavepoint(sql, () => add(amounts));
    return [];
  } catch (error) {
    if (!(error instanceof CountRejectedError)) throw error;
    if (amounts.length === 1) return amounts;
    const half = amounts.length >> 1;
    return [
      ...(await findRejected(sql, amounts.slice(0, half), add)),
      ...(await findRejected(sql, amounts.slice(half), add)),
    ];
  }
}
