import type { Tx } from '../../core/transaction.js';
import type {
  CounterColumn,
  CounterFlush,
  CounterReading,
  CounterStore,
  StoredCounterEvent,
} from '../../counter/counter-store.js';
import type { Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import { ColumnTotals } from './column-totals.js';
import { claimEventIds, deleteExpiredEventIds } from './event-ids.js';
import { TableTotals } from './table-totals.js';
import { asText, repeated, type Amount, type Query, type Totals } from './totals.js';

const ROWS_PER_STATEMENT = 1000;

/** The counters' store on PostgreSQL, MySQL and MariaDB. */
export class SqlCounterStore implements CounterStore {
  constructor(
    private readonly pool: StorePool,
    private readonly totals: Totals = new TableTotals(),
  ) {}

  inColumn(column: CounterColumn, subject: string): CounterStore {
    return new SqlCounterStore(this.pool, new ColumnTotals(this.pool.app, column, subject));
  }

  normalizeId(id: string): string {
    return this.totals.normalizeId(id);
  }

  add(counter: string, flush: CounterFlush): Promise<boolean> {
    return this.pool.transaction(async (sql) => {
      if (!(await swapMark(sql, counter, flush))) return false;
      await this.addAmounts(sql, counter, flush.amounts);
      return true;
    });
  }

  read(counter: string, ids: readonly string[], lanes: readonly number[]): Promise<CounterReading> {
    return this.pool.session(async (sql) => {
      // One statement sees one snapshot, so no flush can come between the totals and the marks.
      const parts: Query[] = [];
      if (ids.length > 0) {
        const { text, parameters } = await this.totals.select(sql, counter, ids);
        const columns = `-1 AS lane, ${asText(sql, 'id')} AS id, ${asText(sql, 'total')} AS content`;
        parts.push({ text: `SELECT ${columns} FROM (${text}) AS totals`, parameters });
      }
      if (lanes.length > 0) {
        parts.push({
          text: `SELECT lane, NULL AS id, mark AS content FROM ${sql.table('counter_marks')}
                 WHERE counter = ? AND lane IN (${repeated(lanes.length)})`,
          parameters: [sql.id(counter), ...lanes],
        });
      }
      const reading = { totals: new Map<string, bigint>(), marks: new Map<number, string>() };
      if (parts.length === 0) return reading;
      const rows = await sql.rows<{ lane: number | string; id: string | null; content: string }>(
        parts.map(({ text }) => text).join(' UNION ALL '),
        parts.flatMap(({ parameters }) => parameters),
      );
      for (const { lane, id, content } of rows) {
        if (id === null) reading.marks.set(Number(lane), content);
        else reading.totals.set(id, BigInt(content));
      }
      return reading;
    });
  }

  top(counter: string, count: number): Promise<{ id: string; total: bigint }[]> {
    return this.pool.session(async (sql) => {
      const { text, parameters } = this.totals.top(sql, counter, count);
      const rows = await sql.rows<{ id: string | number; total: string | number }>(text, parameters);
      return rows.map(({ id, total }) => ({ id: String(id), total: BigInt(total) }));
    });
  }

  async record(
    counter: string,
    events: readonly StoredCounterEvent[],
    { keepForMs, tx }: { keepForMs: number; tx?: Tx },
  ): Promise<ReadonlySet<string>> {
    const write = async (sql: Sql): Promise<Set<string>> => {
      const eventIds = events.map(({ eventId }) => eventId);
      const fresh = await claimEventIds(sql, counter, eventIds, keepForMs);
      const amounts = new Map<string, bigint>();
      for (const { id, eventId, amount } of events) {
        if (fresh.has(eventId)) amounts.set(id, (amounts.get(id) ?? 0n) + BigInt(amount));
      }
      await this.addAmounts(sql, counter, amounts);
      return fresh;
    };
    return tx === undefined ? this.pool.transaction(write) : write(this.pool.within(tx));
  }

  async forgetEvents(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && (await this.pool.transaction(deleteExpiredEventIds)));
  }

  private async addAmounts(sql: Sql, counter: string, amounts: ReadonlyMap<string, bigint>): Promise<void> {
    // Every transaction locks rows in one order.
    const ids = [...amounts.keys()].sort();
    for (let from = 0; from < ids.length; from += ROWS_PER_STATEMENT) {
      const rows = ids.slice(from, from + ROWS_PER_STATEMENT).map((id): Amount => [id, amounts.get(id)!]);
      await this.totals.add(sql, counter, rows);
    }
  }
}

async function swapMark(
  sql: Sql,
  counter: string,
  { lane, expectedMark, mark }: CounterFlush,
): Promise<boolean> {
  const table = sql.table('counter_marks');
  const row = [sql.id(mark), sql.id(counter), lane];
  if (expectedMark !== undefined) {
    const update = `UPDATE ${table} SET mark = ? WHERE counter = ? AND lane = ? AND mark = ?`;
    return (await sql.execute(update, [...row, sql.id(expectedMark)])) === 1;
  }
  const into = `INTO ${table} (mark, counter, lane) VALUES (?, ?, ?)`;
  const insert =
    sql.dialect === 'postgres' ? `INSERT ${into} ON CONFLICT DO NOTHING` : `INSERT IGNORE ${into}`;
  return (await sql.execute(insert, row)) === 1;
}
