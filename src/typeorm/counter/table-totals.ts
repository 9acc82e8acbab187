import { repeated, type Query } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';
import type { Amount, Totals } from './totals.js';

/** Totals in one of our tables. */
export class TableTotals implements Totals {
  readonly unsigned = false;

  constructor(private readonly table = 'counter_totals') {}

  async add(sql: Sql, counter: string, amounts: readonly Amount[]): Promise<void> {
    const insert = `INSERT INTO ${sql.table(this.table)}`;
    if (sql.dialect === 'postgres') {
      await sql.execute(
        `${insert} AS stored (counter, id, total)
         SELECT ?, * FROM unnest(CAST(? AS text[]), CAST(? AS bigint[]))
         ON CONFLICT (counter, id) DO UPDATE SET total = stored.total + EXCLUDED.total`,
        [counter, amounts.map(([id]) => id), amounts.map(([, amount]) => String(amount))],
      );
    } else {
      const name = sql.id(counter);
      await sql.execute(
        `${insert} (counter, id, total) VALUES ${repeated(amounts.length, '(?, ?, ?)')}
         ON DUPLICATE KEY UPDATE total = total + VALUES(total)`,
        amounts.flatMap(([id, amount]) => [name, sql.id(id), String(amount)]),
      );
    }
  }

  select(sql: Sql, counter: string, ids: readonly string[]): Query {
    const select = `SELECT id, total FROM ${sql.table(this.table)} WHERE counter = ?`;
    if (sql.dialect === 'postgres') {
      // This form always probes the primary key. Given IN, PostgreSQL scans the whole of a counter that has
      // grown since its statistics were taken.
      return {
        text: `SELECT nearest.* FROM unnest(CAST(? AS text[])) AS wanted (id)
               JOIN LATERAL (${select} AND id >= wanted.id ORDER BY id LIMIT 1) AS nearest USING (id)`,
        parameters: [ids, counter],
      };
    }
    return {
      text: `${select} AND id IN (${repeated(ids.length)})`,
      parameters: [counter, ...ids].map((text) => sql.id(text)),
    };
  }

  top(sql: Sql, counter: string, count: number): Query {
    return {
      text: `SELECT id, total FROM ${sql.table(this.table)}
             WHERE counter = ? ORDER BY total DESC, id DESC LIMIT ?`,
      parameters: [sql.id(counter), count],
    };
  }

  normalizeId(id: string): string {
    return id;
  }
}
