import type { Tx } from '../../core/transaction.js';
import { counterRowsMissing } from '../../counter/counter.events.js';
import type { TypeOrmEntityWatcher } from '../cache/entity-watcher.js';
import { repeated, type Query } from '../sql/query.js';
import type { Sql } from '../sql/sql.js';
import type { ColumnTarget } from './column-target.js';
import type { Amount, Totals } from './totals.js';

/** How a MySQL statement takes a value of the key. */
interface KeyParameter {
  readonly text: string;
  readonly value: (id: string) => unknown;
}

/** Totals in a column of the app's table. It never inserts a row. */
export class ColumnTotals implements Totals {
  private keyParameter?: KeyParameter;

  constructor(
    private readonly target: ColumnTarget,
    private readonly watcher: TypeOrmEntityWatcher,
  ) {}

  get unsigned(): boolean {
    return this.target.unsigned;
  }

  normalizeId(id: string): string {
    return this.target.keyType.normalize(id);
  }

  announce<Result>(ids: string[], tx: Tx | undefined, write: () => Promise<Result>): Promise<Result> {
    return this.watcher.announce(this.target.entity, () => ids, tx, write);
  }

  async add(sql: Sql, counter: string, amounts: readonly Amount[]): Promise<void> {
    const ids = amounts.map(([id]) => id);
    const { text, parameters } = await this.select(sql, counter, ids);
    // Only an id that is exactly a row's key counts. A collation may match more loosely than Redis does.
    const existing = new Set((await sql.rows<{ id: string }>(text, parameters)).map(({ id }) => id));
    const found = amounts.filter(([id]) => existing.has(id));
    if (found.length > 0) await this.update(sql, found);
    const missing = ids.filter((id) => !existing.has(id));
    if (missing.length > 0) counterRowsMissing({ counter, ids: missing });
  }

  private async update(sql: Sql, found: readonly Amount[]): Promise<void> {
    const { table, key, keyType, total, updatedAt } = this.target;
    const update = `UPDATE ${table} AS own SET ${total} = COALESCE(own.${total}, 0)`;
    if (sql.dialect === 'postgres') {
      await sql.execute(
        `${update} + added.amount
         FROM unnest(CAST(? AS ${keyType.cast}[]), CAST(? AS bigint[])) AS added (id, amount)
         WHERE own.${key} = added.id`,
        [found.map(([id]) => id), found.map(([, amount]) => String(amount))],
      );
    } else {
      const { text, value } = (this.keyParameter ??= await this.findKeyParameter(sql));
      await sql.execute(
        `${update} + CASE ${key} ${repeated(found.length, `WHEN ${text} THEN CAST(? AS SIGNED)`, ' ')} END
         ${updatedAt.map((column) => `, ${column} = ${column}`).join('')}
         WHERE ${key} IN (${repeated(found.length, text)})`,
        [...found.flatMap(([id, amount]) => [value(id), String(amount)]), ...found.map(([id]) => value(id))],
      );
    }
  }

  async select(sql: Sql, _counter: string, ids: readonly string[]): Promise<Query> {
    const { key, keyType } = this.target;
    const select = `${this.selectAll(sql)} WHERE own.${key}`;
    if (sql.dialect === 'postgres') {
      return { text: `${select} = ANY (CAST(? AS ${keyType.cast}[]))`, parameters: [ids] };
    }
    const { text, value } = (this.keyParameter ??= await this.findKeyParameter(sql));
    return { text: `${select} IN (${repeated(ids.length, text)})`, parameters: ids.map(value) };
  }

  top(sql: Sql, _counter: string, count: number): Query {
    const { key, total, deletedAt } = this.target;
    return {
      text: `${this.selectAll(sql)} WHERE own.${total} IS NOT NULL ${deletedAt ? `AND ${deletedAt} IS NULL` : ''}
             ORDER BY own.${total} DESC, own.${key} DESC LIMIT ?`,
      parameters: [count],
    };
  }

  private selectAll(sql: Sql): string {
    const { table, key, keyType, total } = this.target;
    // MySQL keeps a UUID in a varchar, in whichever case it was given.
    const text = keyType.cast === 'uuid' ? `LOWER(${key})` : key;
    const id =
      sql.dialect === 'postgres' ? `CAST(${key} AS text)` : `CAST(CONVERT(${text} USING utf8mb4) AS BINARY)`;
    return `SELECT ${id} AS id, COALESCE(${total}, 0) AS total FROM ${table} AS own`;
  }

  private async findKeyParameter(sql: Sql): Promise<KeyParameter> {
    const { table, key, keyType } = this.target;
    if (keyType.cast === 'bigint') return { text: 'CAST(? AS SIGNED)', value: String };
    if (keyType.cast === 'uuid') return { text: '?', value: String };
    // MySQL fails a comparison with text that the key's character set lacks, unless the text is converted.
    const [row] = await sql.rows<{ encoding: string; rules: string }>(
      `SELECT CHARSET(MIN(${key})) AS encoding, COLLATION(MIN(${key})) AS rules FROM ${table}`,
    );
    return {
      text: `CONVERT(CONVERT(? USING utf8mb4) USING ${row!.encoding}) COLLATE ${row!.rules}`,
      value: (id) => sql.id(id),
    };
  }
}
