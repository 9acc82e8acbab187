import { randomUUID } from 'node:crypto';
import { NotInTransactionError, type Tx } from '../../core/transaction.js';
import type { SerialKey, SerialRow, SerialStore } from '../../serial/index.js';
import { dialectOf } from '../sql/dialect.js';
import type { Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';

const BY_KEY = 'WHERE name = ? AND id = ?';
const COLUMNS = 'last_taken, owner, first_owned';

interface StoredRow {
  last_taken: string | number;
  owner: string;
  first_owned: string | number;
}

const keyOf = (sql: Sql, { name, id }: SerialKey): unknown[] => [sql.id(name), sql.id(id)];

/** Keeps serials in `redis_toolkit_serials` and `redis_toolkit_serial_shapes`. Rows are never deleted. */
export class SqlSerialStore implements SerialStore {
  private readonly creating = new Map<string, Promise<void>>();

  constructor(private readonly pool: StorePool) {}

  now(tx?: Tx): Promise<number> {
    const read = async (sql: Sql): Promise<number> => {
      const [row] = await sql.rows<{ millis: string | number }>(`SELECT ${sql.nowMillis} AS millis`);
      return Number(row!.millis);
    };
    return tx ? read(this.pool.within(tx)) : this.pool.session(read);
  }

  async update(key: SerialKey, change: (row: SerialRow) => SerialRow, tx?: Tx): Promise<void> {
    if (dialectOf(this.pool.app) === 'mysql') await this.createApart(key);
    const work = async (sql: Sql): Promise<void> => {
      const token = sql.id(randomUUID());
      const stored = await lockRow(sql, key, token);
      const row = { last: Number(stored.last_taken), owner: stored.owner, first: Number(stored.first_owned) };
      const next = change(row);
      if (next === row) return;
      const matched = await sql.execute(
        `UPDATE ${sql.table('serials')} SET last_taken = ?, owner = ?, first_owned = ?
         ${BY_KEY} AND lock_token = ?`,
        [next.last, sql.id(next.owner), next.first, ...keyOf(sql, key), token],
      );
      if (matched === 0)
        throw new NotInTransactionError('The transaction rolled back while it took a number.');
    };
    await (tx ? work(this.pool.within(tx)) : this.pool.transaction(work));
  }

  claim(key: SerialKey, layout: string): Promise<string> {
    return this.pool.session(async (sql) => {
      const table = sql.table('serial_shapes');
      for (;;) {
        const [row] = await sql.rows<{ layout: string }>(
          `SELECT layout FROM ${table} ${BY_KEY}`,
          keyOf(sql, key),
        );
        if (row) return row.layout;
        const insert = `INSERT INTO ${table} (name, id, layout) VALUES (?, ?, ?) ${unlessPresent(sql)}`;
        await sql.execute(insert, [...keyOf(sql, key), sql.id(layout)]);
      }
    });
  }

  /**
   * InnoDB deadlocks the transactions that wait for a new row whose insert rolls back, so the row is committed
   * first. Callers share the insert, which may wait for a lock while it holds one of the pool's connections.
   */
  private createApart(key: SerialKey): Promise<void> {
    const id = JSON.stringify([key.name, key.id]);
    let created = this.creating.get(id);
    if (!created) {
      created = this.pool.session((sql) => createRow(sql, key)).finally(() => this.creating.delete(id));
      this.creating.set(id, created);
    }
    return created;
  }
}

function unlessPresent(sql: Sql): string {
  return sql.dialect === 'postgres' ? 'ON CONFLICT DO NOTHING' : 'ON DUPLICATE KEY UPDATE name = name';
}

async function createRow(sql: Sql, key: SerialKey): Promise<void> {
  const table = sql.table('serials');
  // A plain read does not wait for the row's lock, which the caller's own transaction may hold.
  if ((await sql.rows(`SELECT 1 FROM ${table} ${BY_KEY}`, keyOf(sql, key))).length > 0) return;
  await sql.execute(`INSERT INTO ${table} (name, id) VALUES (?, ?) ${unlessPresent(sql)}`, keyOf(sql, key));
}

/**
 * Leaves a token in the row, for the write to depend on. If the caller rolls back a savepoint in between, or its
 * ROLLBACK overtakes the write, the token goes with the lock; the write would otherwise set the row back.
 */
async function lockRow(sql: Sql, key: SerialKey, token: unknown): Promise<StoredRow> {
  const table = sql.table('serials');
  if (sql.dialect === 'postgres') {
    const upsert = `INSERT INTO ${table} (lock_token, name, id) VALUES (?, ?, ?)
      ON CONFLICT (name, id) DO UPDATE SET lock_token = EXCLUDED.lock_token RETURNING ${COLUMNS}`;
    return (await sql.rows<StoredRow>(upsert, [token, ...keyOf(sql, key)]))[0]!;
  }
  await sql.execute(`UPDATE ${table} SET lock_token = ? ${BY_KEY}`, [token, ...keyOf(sql, key)]);
  const select = `SELECT ${COLUMNS} FROM ${table} ${BY_KEY} FOR UPDATE`;
  return (await sql.rows<StoredRow>(select, keyOf(sql, key)))[0]!;
}
