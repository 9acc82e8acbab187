import { randomInt } from 'node:crypto';
import { repeated } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';

const ROWS_PER_DELETE = 5000;

/** Inserts distinct event ids, and resolves to those that were not there. */
export async function claimEventIds(
  sql: Sql,
  counter: string,
  eventIds: string[],
  keepForMs: number,
): Promise<Set<string>> {
  const table = sql.table('counter_events');
  // In one order, so that two processes with the same redelivered events wait rather than deadlock.
  const sorted = eventIds.toSorted();
  const toSet = (rows: { event_id: string }[]): Set<string> => new Set(rows.map((row) => row.event_id));
  if (sql.dialect === 'postgres') {
    return toSet(
      await sql.rows(
        `INSERT INTO ${table} (counter, event_id, expires_at)
         SELECT ?, unnest(CAST(? AS text[])), (SELECT ${sql.nowMillis} + ?)
         ON CONFLICT DO NOTHING RETURNING event_id`,
        [counter, sorted, keepForMs],
      ),
    );
  }
  const [name, claim] = [sql.id(counter), randomInt(2 ** 48 - 1)];
  const inserted = await sql.execute(
    `INSERT IGNORE INTO ${table} (counter, event_id, expires_at, claim)
     VALUES ${repeated(sorted.length, `(?, ?, ${sql.nowMillis} + ${keepForMs}, ${claim})`)}`,
    sorted.flatMap((eventId) => [name, sql.id(eventId)]),
  );
  if (inserted === sorted.length) return new Set(sorted);
  return toSet(
    await sql.rows(
      `SELECT event_id FROM ${table} WHERE counter = ? AND claim = ? AND event_id IN (${repeated(sorted.length)})`,
      [name, claim, ...sorted.map((eventId) => sql.id(eventId))],
    ),
  );
}

/** Removes some of the event ids whose time is up, of any counter. Resolves to whether there may be more. */
export async function deleteExpiredEventIds(sql: Sql): Promise<boolean> {
  const table = sql.table('counter_events');
  // As a parameter, the time lets the database use the index.
  const [clock] = await sql.rows<{ now: string | number }>(`SELECT ${sql.nowMillis} AS now`);
  const expired = `FROM ${table} WHERE expires_at < ? ORDER BY expires_at LIMIT ${ROWS_PER_DELETE}`;
  const statement =
    sql.dialect === 'postgres'
      ? `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT ctid ${expired} FOR UPDATE SKIP LOCKED))`
      : `DELETE ${expired}`;
  return (await sql.execute(statement, [Number(clock!.now)])) === ROWS_PER_DELETE;
}
