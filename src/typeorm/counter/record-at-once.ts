import type { StoredCounterEvent } from '../../counter/counter-store.js';
import type { Sql } from '../sql/sql.js';

/**
 * Records events in our own tables on PostgreSQL, with one round trip where a transaction takes four.
 * Resolves to the event ids that were new.
 */
export async function recordAtOnce(
  sql: Sql,
  counter: string,
  events: readonly StoredCounterEvent[],
  keepForMs: number,
): Promise<Set<string>> {
  const statement = `
    WITH given (event_id, id, amount) AS (
      SELECT * FROM unnest(CAST(? AS text[]), CAST(? AS text[]), CAST(? AS bigint[]))
    ), fresh AS (
      INSERT INTO ${sql.table('counter_events')} (counter, event_id, expires_at)
      SELECT ?, event_id, (SELECT ${sql.nowMillis} + ?) FROM given ORDER BY event_id COLLATE "C"
      ON CONFLICT DO NOTHING RETURNING event_id
    ), judged AS (
      SELECT *, event_id IN (SELECT event_id FROM fresh) AS is_new FROM given
    ), added AS (
      INSERT INTO ${sql.table('counter_totals')} AS stored (counter, id, total)
      SELECT ?, id COLLATE "C", sum(amount) FROM judged WHERE is_new GROUP BY 2 ORDER BY 2
      ON CONFLICT (counter, id) DO UPDATE SET total = stored.total + EXCLUDED.total
    )
    SELECT event_id FROM judged WHERE NOT is_new`;
  const eventIds = events.map(({ eventId }) => eventId);
  const columns = [eventIds, events.map(({ id }) => id), events.map(({ amount }) => amount)];
  const repeats = await sql.rows<{ event_id: string }>(statement, [...columns, counter, keepForMs, counter]);
  const fresh = new Set(eventIds);
  for (const row of repeats) fresh.delete(row.event_id);
  return fresh;
}
