import { chunks } from '../../core/chunks.js';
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
import { counterAmountsHeld } from '../../counter/counter.events.js';
import type { TypeOrmEntityWatcher } from '../cache/entity-watcher.js';
import { atomically } from '../sql/atomically.js';
import { commitAlone } from '../sql/commit-alone.js';
import { dialectOf } from '../sql/dialect.js';
import { repeated, type Query } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import { findColumn } from './column-target.js';
import { ColumnTotals } from './column-totals.js';
import { claimEventIds, deleteExpiredEventIds } from './event-ids.js';
import { addOrHold, HELD } from './held-amounts.js';
import { recordAtOnce } from './record-at-once.js';
import { TableTotals } from './table-totals.js';
import { asText, type Amount, type Totals } from './totals.js';

const ROWS_PER_STATEMENT = 1000;
const MYSQL_CHECK_VIOLATED = 3819;

/** The counters' store on PostgreSQL, MySQL and MariaDB. */
export class SqlCounterStore implements CounterStore {
  constructor(
    private readonly pool: StorePool,
    private readonly watcher: TypeOrmEntityWatcher,
    private readonly totals: Totals = new TableTotals(),
  ) {}

  get unsigned(): boolean {
    return this.totals.unsigned;
  }

  inColumn(column: CounterColumn, subject: string): CounterStore {
    const { pool, watcher } = this;
    return new SqlCounterStore(
      pool,
      watcher,
      new ColumnTotals(findColumn(pool.app, column, subject), watcher),
    );
  }

  normalizeId(id: string): string {
    return this.totals.normalizeId(id);
  }

  async add(counter: string, flush: CounterFlush): Promise<boolean> {
    const write = async (sql: Sql): Promise<string[] | undefined> => {
      if (!(await swapMark(sql, counter, flush))) return undefined;
      const add = (rows: readonly Amount[]): Promise<void> => this.addRows(sql, counter, rows);
      const ids: string[] = [];
      for (const rows of inStatements(flush.amounts)) {
        if (this.isColumn) ids.push(...(await addOrHold(sql, counter, rows, add)));
        else await add(rows);
      }
      return ids;
    };
    const held = await this.commit([...flush.amounts.keys()], undefined, write);
    if (held?.length) counterAmountsHeld({ counter, ids: held });
    return held !== undefined;
  }

  read(counter: string, ids: readonly string[], shards: readonly number[]): Promise<CounterReading> {
    return this.pool.session(async (sql) => {
      // One statement sees one snapshot, so no flush can come between the totals and the marks.
      const parts: Query[] = [];
      const sources = this.isColumn ? [this.totals, HELD] : [this.totals];
      for (const source of ids.length > 0 ? sources : []) {
        const { text, parameters } = await source.select(sql, counter, ids);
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
        else reading.totals.set(id, (reading.totals.get(id) ?? 0n) + BigInt(content));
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
      for (const rows of inStatements(amounts)) await this.addRows(sql, counter, rows);
      return fresh;
    };
    if (!this.isColumn && dialectOf(this.pool.app) === 'postgres') {
      const atOnce = (sql: Sql): Promise<Set<string>> => recordAtOnce(sql, counter, events, keepForMs);
      if (tx !== undefined) return atomically(this.pool, tx, atOnce).catch(rethrow);
      const fresh = await commitAlone(this.pool, atOnce);
      if (fresh) return fresh;
    }
    const ids = events.map(({ id }) => id);
    return this.commit(ids, tx, write);
  }

  async forgetEvents(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && (await this.pool.transaction(deleteExpiredEventIds)));
  }

  private get isColumn(): boolean {
    return this.totals instanceof ColumnTotals;
  }

  private commit<Result>(
    ids: string[],
    tx: Tx | undefined,
    write: (sql: Sql) => Promise<Result>,
  ): Promise<Result> {
    const { pool, totals } = this;
    const run = (): Promise<Result> =>
      tx === undefined ? pool.transaction(write) : atomically(pool, tx, write);
    return totals instanceof ColumnTotals ? totals.announce(ids, tx, run) : run();
  }

  private addRows(sql: Sql, counter: string, rows: readonly Amount[]): Promise<void> {
    return this.totals.add(sql, counter, rows).catch(rethrow);
  }
}

/** The rows of each statement, in the one order in which every transaction locks them. */
function inStatements(amounts: ReadonlyMap<string, bigint>): Amount[][] {
  const rows = [...amounts.keys()].sort().map((id): Amount => [id, amounts.get(id)!]);
  return chunks(rows, ROWS_PER_STATEMENT);
}

function rethrow(error: unknown): never {
  throw isBadTotal(error) ? new CountRejectedError(error) : error;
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
