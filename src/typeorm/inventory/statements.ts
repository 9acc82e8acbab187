import type { Sql } from '../sql/sql.js';
import type { Table } from '../sql/table.js';

// Keeps a statement within PostgreSQL's 65,535 parameters.
const MAX_ROWS = 1000;

export function chunksOf<Row>(rows: readonly Row[]): Row[][] {
  const count = Math.ceil(rows.length / MAX_ROWS);
  return Array.from({ length: count }, (_, at) => rows.slice(at * MAX_ROWS, (at + 1) * MAX_ROWS));
}

export function marks(values: readonly unknown[], mark = '?'): string {
  return values.map(() => mark).join(', ');
}

function valuesOf(rows: Record<string, unknown>[]): [clause: string, parameters: unknown[]] {
  const columns = Object.keys(rows[0]!);
  const clause = `(${columns.join(', ')}) VALUES ${marks(rows, `(${marks(columns)})`)}`;
  return [clause, rows.flatMap((row) => Object.values(row))];
}

/** Inserts the rows whose keys are free, and resolves to how many those were. */
export async function insertNew(sql: Sql, table: Table, rows: Record<string, unknown>[]): Promise<number> {
  let inserted = 0;
  for (const chunk of chunksOf(rows)) {
    const [values, parameters] = valuesOf(chunk);
    const into = `INTO ${sql.table(table.name)} ${values}`;
    inserted += await sql.execute(
      sql.dialect === 'postgres' ? `INSERT ${into} ON CONFLICT DO NOTHING` : `INSERT IGNORE ${into}`,
      parameters,
    );
  }
  return inserted;
}

/** Inserts rows. Where the key is taken, the other columns are added to that row's. */
export async function insertOrAdd(
  sql: Sql,
  table: Table,
  key: string[],
  rows: Record<string, unknown>[],
): Promise<void> {
  for (const chunk of chunksOf(rows)) {
    const [values, parameters] = valuesOf(chunk);
    const sums = Object.keys(chunk[0]!).filter((column) => !key.includes(column));
    const into = `INSERT INTO ${sql.table(table.name)}`;
    await sql.execute(
      sql.dialect === 'postgres'
        ? `${into} AS t ${values} ON CONFLICT (${key.join(', ')}) DO UPDATE SET ` +
            sums.map((column) => `${column} = t.${column} + excluded.${column}`).join(', ')
        : `${into} ${values} ON DUPLICATE KEY UPDATE ` +
            sums.map((column) => `${column} = ${column} + VALUES(${column})`).join(', '),
      parameters,
    );
  }
}
