import type { Sql, SqlSyntax } from './sql.js';

/** One of our tables. */
export interface Table {
  /** Without the `redis_toolkit_` prefix. */
  readonly name: string;
  /** Column definitions and the primary key. */
  columns(syntax: SqlSyntax): string[];
  /** Each secondary index, as its columns. */
  readonly indexes?: string[][];
}

export async function createTable(sql: Sql, table: Table): Promise<void> {
  const name = sql.table(table.name);
  const indexes = (table.indexes ?? []).map((columns, at) => ({
    name: `redis_toolkit_${table.name}_${at + 1}`,
    columns: columns.join(', '),
  }));
  if (sql.dialect === 'mysql') {
    const parts = [
      ...table.columns(sql),
      ...indexes.map((index) => `INDEX ${index.name} (${index.columns})`),
    ];
    await sql.execute(
      `CREATE TABLE IF NOT EXISTS ${name} (${parts.join(', ')}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`,
    );
    return;
  }
  // CREATE INDEX IF NOT EXISTS would lock a table that running processes write to.
  const [found] = await sql.rows<{ id: unknown }>('SELECT to_regclass(?) AS id', [name]);
  if (found?.id) return;
  await sql.execute(`CREATE TABLE ${name} (${table.columns(sql).join(', ')})`);
  for (const index of indexes) await sql.execute(`CREATE INDEX ${index.name} ON ${name} (${index.columns})`);
}
