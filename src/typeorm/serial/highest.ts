import type { DataSource, ObjectLiteral, Repository } from 'typeorm';
import type { SerialPeriod } from '../../serial/index.js';
import type { Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import { columnOf, withAppConnection, type AppColumn } from './column.js';

const pools = new WeakMap<DataSource, StorePool>();

/** Lets {@link highestSerial} stay out of the app's pool, which the transactions that wait for it may fill. */
export function lendPool(pool: StorePool): void {
  pools.set(pool.app, pool);
}

/**
 * Makes a `startAfter` that finds a period's highest number in a column, soft-deleted rows included.
 *
 * @example
 * { format: 'ORD{yyyyMMdd}{seq:5}', timeZone: 'UTC', startAfter: highestSerial(orders, 'number') }
 */
export function highestSerial<Entity extends ObjectLiteral>(
  repository: Repository<Entity>,
  property: string,
): (period: SerialPeriod) => Promise<number | null> {
  const column = columnOf(repository, property);
  return (period) => {
    const work = (sql: Sql): Promise<number | null> => findHighest(sql, column, period);
    return pools.get(column.dataSource)?.session(work) ?? withAppConnection(column.dataSource, work);
  };
}

const escapeLike = (text: string): string => text.replace(/[!%_]/g, '!$&');

// SQL counts code points, and JavaScript's `length` does not.
const lengthOf = (text: string): number => Array.from(text).length;

async function findHighest(
  sql: Sql,
  { table, text }: AppColumn,
  period: SerialPeriod,
): Promise<number | null> {
  const { prefix, suffix, scope, width, maxWidth } = period;
  const length = `GREATEST(CHAR_LENGTH(${text}) - ${lengthOf(prefix + suffix)}, 0)`;
  const digits = `SUBSTRING(${text}, ${lengthOf(prefix) + 1}, ${length})`;
  // Old numbers may have fewer digits. With scopes, such a match could be A's 1001 taken for A1's 001.
  const pattern = `^[0-9]{${scope === undefined ? 1 : width},${maxWidth}}$`;
  const [row] = await sql.rows<{ highest: string | number | null }>(
    `SELECT MAX(CAST(${digits} AS DECIMAL(15))) AS highest FROM ${table}
     WHERE ${text} LIKE ? ESCAPE '!' AND ${digits} ${sql.dialect === 'postgres' ? '~' : 'REGEXP'} ?`,
    [`${escapeLike(prefix)}%${escapeLike(suffix)}`, pattern],
  );
  return row!.highest === null ? null : Number(row!.highest);
}
