import type { DataSource, EntityTarget, ObjectLiteral } from 'typeorm';
import { InvalidOptionsError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { CounterColumn } from '../../counter/counter-store.js';
import { counterRowsMissing } from '../../counter/counter.events.js';
import type { Sql } from '../sql/sql.js';
import { isIntegerType, keyTypeOf, type KeyType } from './key-types.js';
import { repeated, type Amount, type Query, type Totals } from './totals.js';

/** Totals in a column of the app's table. It never inserts a row. */
export class ColumnTotals implements Totals {
  private readonly table: string;
  private readonly key: string;
  private readonly total: string;
  private readonly ranked: string;
  private readonly keyType: KeyType;
  private mysqlKeyParameter?: string;

  constructor(dataSource: DataSource, { entity, property }: CounterColumn, subject: string) {
    const refuse = (problem: string): never => {
      throw new InvalidOptionsError(`${subject}: ${problem}`);
    };
    const target = entity as EntityTarget<ObjectLiteral>;
    if (!dataSource.hasMetadata(target))
      refuse(`column.entity ${quote(entity)} is not an entity of the DataSource`);
    const { driver } = dataSource;
    const metadata = dataSource.getMetadata(target);
    const column = metadata.findColumnWithPropertyPathStrict(property);
    if (!column || column.isPrimary || !isIntegerType(driver.normalizeType(column))) {
      refuse(
        `column.property ${quote(property)} must be an integer column of ${metadata.name}, and not its key`,
      );
    }
    const [key, ...moreKeys] = metadata.primaryColumns;
    const keyType = moreKeys.length === 0 ? keyTypeOf(driver.normalizeType(key!)) : undefined;
    this.keyType =
      keyType ?? refuse(`the primary key of ${metadata.name} must be one integer, UUID or text column`);

    const escape = (name: string): string => driver.escape(name);
    this.table = metadata.tablePath.split('.').map(escape).join('.');
    this.key = `own.${escape(key!.databaseName)}`;
    this.total = escape(column!.databaseName);
    const deleted = metadata.deleteDateColumn;
    this.ranked = `${this.total} IS NOT NULL${deleted ? ` AND ${escape(deleted.databaseName)} IS NULL` : ''}`;
  }

  normalizeId(id: string): string {
    return this.keyType.normalize(id);
  }

  async add(sql: Sql, counter: string, amounts: readonly Amount[]): Promise<void> {
    const { table, key, total } = this;
    // The database may match more loosely than we do, as when its collation ignores case.
    const { text, parameters } = await this.select(
      sql,
      counter,
      amounts.map(([id]) => id),
    );
    const rows = await sql.rows<{ id: string | number }>(text, parameters);
    const existing = new Set(rows.map(({ id }) => String(id)));
    const found = amounts.filter(([id]) => existing.has(id));
    if (found.length < amounts.length) {
      counterRowsMissing({ counter, ids: amounts.map(([id]) => id).filter((id) => !existing.has(id)) });
    }
    if (found.length === 0) return;

    if (sql.dialect === 'postgres') {
      await sql.execute(
        `UPDATE ${table} AS own SET ${total} = COALESCE(own.${total}, 0) + added.amount
         FROM unnest(CAST(? AS ${this.keyType.cast}[]), CAST(? AS bigint[])) AS added (id, amount)
         WHERE ${key} = added.id`,
        [found.map(([id]) => id), found.map(([, amount]) => String(amount))],
      );
    } else {
      const parameter = await this.mysqlKey(sql);
      const cases = repeated(found.length, `WHEN ${parameter} THEN CAST(? AS SIGNED)`, ' ');
      await sql.execute(
        `UPDATE ${table} AS own SET ${total} = COALESCE(${total}, 0) + CASE ${key} ${cases} END
         WHERE ${key} IN (${repeated(found.length, parameter)})`,
        [
          ...found.flatMap(([id, amount]) => [sql.id(id), String(amount)]),
          ...found.map(([id]) => sql.id(id)),
        ],
      );
    }
  }

  async select(sql: Sql, _counter: string, ids: readonly string[]): Promise<Query> {
    const { table, key, total } = this;
    const from = `COALESCE(${total}, 0) AS total FROM ${table} AS own WHERE ${key}`;
    if (sql.dialect === 'postgres') {
      return {
        text: `SELECT CAST(${key} AS text) AS id, ${from} = ANY (CAST(? AS ${this.keyType.cast}[]))`,
        parameters: [ids],
      };
    }
    return {
      text: `SELECT ${this.mysqlId} AS id, ${from} IN (${repeated(ids.length, await this.mysqlKey(sql))})`,
      parameters: ids.map((id) => sql.id(id)),
    };
  }

  top(sql: Sql, _counter: string, count: number): Query {
    const { table, key, total, ranked } = this;
    const id = sql.dialect === 'postgres' ? `CAST(${key} AS text)` : this.mysqlId;
    return {
      text: `SELECT ${id} AS id, ${total} AS total FROM ${table} AS own
             WHERE ${ranked} ORDER BY own.${total} DESC, ${key} DESC LIMIT ?`,
      parameters: [count],
    };
  }

  /** The key as UTF-8 bytes. The sum drops the zeros that ZEROFILL puts in front. */
  private get mysqlId(): string {
    const value = this.keyType.cast === 'bigint' ? `${this.key} + 0` : this.key;
    return `CAST(CONVERT(${value} USING utf8mb4) AS BINARY)`;
  }

  /** A parameter in the key's own type. MySQL refuses to compare text that the key's character set lacks. */
  private async mysqlKey(sql: Sql): Promise<string> {
    const text = 'CONVERT(? USING utf8mb4)';
    if (this.keyType.cast === 'bigint') return `CAST(${text} AS SIGNED)`;
    if (this.keyType.cast === 'uuid') return text;
    if (this.mysqlKeyParameter === undefined) {
      const [row] = await sql.rows<{ encoding: string; rules: string }>(
        `SELECT CHARSET(MIN(${this.key})) AS encoding, COLLATION(MIN(${this.key})) AS rules FROM ${this.table} AS own`,
      );
      this.mysqlKeyParameter = `CONVERT(${text} USING ${row!.encoding}) COLLATE ${row!.rules}`;
    }
    return this.mysqlKeyParameter;
  }
}
