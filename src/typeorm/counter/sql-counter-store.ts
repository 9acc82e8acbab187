import type { Tx } from '../../core/transaction.js';
import type {
  CounterColumn,
  CounterFlush,
  CounterRank,
  CounterReading,
  CounterStore,
  StoredCounterEvent,
} from '../../counter/counter-store.js';
import { CountRejectedError } from '../../counter/counter.errors.js';
import type { Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import { findColumn } from './column-target.js';
import { ColumnTotals } from './column-totals.js';
import { claimEventIds, deleteExpiredEventIds } from './event-ids.js';
import { TableTotals } from './table-totals.js';
import { asText, repeated, type Amount, type Query, type Totals } from './totals.js';

const ROWS_PER_STATEMENT = 1000;
const MYSQL_CHECK_VIOLATED = 3819;

/** The counters' store on PostgreSQL, MySQL and MariaDB. */
export class SqlCounterStore implements CounterStore {
  constructor(
    private readonly pool: StorePool,
    private readonly totals: Totals = new TableTotals(),
  ) {}

  get unsigned(): boolean {
    return this.totals.unsigned;
  }

  inColumn(column: CounterColumn, subject: string): CounterStore {
    return new SqlCounterStore(this.pool, new ColumnTotals(findColumn(this.pool.app, column, subject)));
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

  read(counter: string, ids: readonly string[], shards: readonly number[]): Promise<CounterReading> {
    return this.pool.session(async (sql) => {
      // One statement sees one snapshot, so no flush can come between the totals and the marks.
      const parts: Query[] = [];
      if (ids.length > 0) {
        const { text, parameters } = await this.totals.select(sql, counter, ids);
        const columns = `-1 AS shard, ${asText(sql, 'id')} AS id, ${asText(sql, 'total')} AS content`;
        parts.push({ text: `SELECT ${columns} FROM (${text}) AS totals`, parameters });
      }
      if (shards.length > 0) {
        parts.push({
          text: `SELECT shard, NULL AS id, mark AS content FROM ${sql.table('counter_marks')}
                 WHERE counter = ? AND shard IN (${repeated(shards.length)})`,
          parameters: [sql.id(counter), ...shards],
        });
      }
      const reading = { totals: new Map<string, bigint>(), marks: new Map<number, string>() };
      if (parts.length === 0) return reading;
      const rows = await sql.rows<{ shard: number | string; id: string | null; content: string }>(
        parts.map(({ text }) => text).join(' UNION ALL '),
        parts.flatMap(({ parameters }) => parameters),
      );
      for (const { shard, id, content } of rows) {
        if (id === null) reading.marks.set(Number(shard), content);
        else reading.totals.set(id, BigInt(content));
      }
      return reading;
    });
  }

  top(counter: string, count: number): Promise<CounterRank[]> {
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
      await this.totals.add(sql, counter, rows).catch((error: unknown) => {
        throw isBadTotal(error) ? new CountRejectedError(error) : error;
      });
    }
  }
}

/** Whether a total is out of its column's range, or breaks a CHECK constraint. */
function isBadTotal(error: unknown): boolean {
  const {
    code,
    sqlState = code,
    errno,
  } = Object(error) as { code?: string; sqlState?: string; errno?: number };
  return /^2[23]/.test(sqlState ?? '') || errno === MYSQL_CHECK_VIOLATED;
}

async function swapMark(
  sql: Sql,
  counter: string,
  { shard, expectedMark, mark }: CounterFlush,
): Promise<boolean> {
  const table = sql.table('counter_marks');
  const row = [sql.id(mark), sql.id(counter), shard];
  if (expectedMark !== undefined) {
    const update = `UPDATE ${table} SET mark = ? WHERE counter = ? AND shard = ? AND mark = ?`;
    return (await sql.execute(update, [...row, sql.id(expectedMark)])) === 1;
  }
  const into = `INTO ${table} (mark, counter, shard) VALUES (?, ?, ?)`;
  const insert =
    sql.dialect === 'postgres' ? `INSERT ${into} ON CONFLICT DO NOTHING` : `INSERT IGNORE ${into}`;
  return (await sql.execute(insert, row)) === 1;
}
