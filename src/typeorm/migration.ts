import type { MigrationInterface, QueryRunner } from 'typeorm';
import { COUNTER_TABLES } from './counter/tables.js';
import { INVENTORY_TABLES } from './inventory/tables.js';
import { SERIAL_TABLES } from './serial/tables.js';
import { Sql } from './sql/sql.js';
import { createTable } from './sql/table.js';
import { dataSourceOf } from './transaction/track.js';

export const TABLES = [...SERIAL_TABLES, ...COUNTER_TABLES, ...INVENTORY_TABLES];

export async function createTables(sql: Sql): Promise<void> {
  // Processes that start together would race in PostgreSQL's catalog.
  if (sql.dialect === 'postgres')
    await sql.execute("SELECT pg_advisory_xact_lock(hashtext('redis_toolkit'), 0)");
  for (const table of TABLES) await createTable(sql, table);
}

/** Creates the `redis_toolkit_*` tables. Add it to the `migrations` of your DataSource. */
export class CreateRedisToolkitTables implements MigrationInterface {
  // TypeORM orders migrations by the timestamp that ends the name.
  readonly name = 'CreateRedisToolkitTables1798848000000';

  up(runner: QueryRunner): Promise<void> {
    return createTables(new Sql(dataSourceOf(runner), runner));
  }

  async down(runner: QueryRunner): Promise<void> {
    const sql = new Sql(dataSourceOf(runner), runner);
    for (const { name } of TABLES.toReversed()) await sql.execute(`DROP TABLE IF EXISTS ${sql.table(name)}`);
  }
}
