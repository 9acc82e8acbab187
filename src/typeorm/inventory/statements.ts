import { chunks } from '../../core/chunks.js';
import { among, compose, joined, parameter, type Part, type Query } from '../sql/query.js';
import type { SqlSyntax } from '../sql/sql.js';
import type { Table } from '../sql/table.js';

// Keeps a statement within MySQL's packet size, and the work of `caseOf` small.
const MAX_ROWS = 500;

type Row = Record<string, unknown>;

export function chunksOf<Element>(rows: readonly Element[]): Element[][] {
  return chunks(rows, MAX_ROWS);
}

/**
 * An expression that is `values[n]` in the row whose `column` is `keys[n]`, and `otherwise` in any other.
 * Most rows of a batch share a value, so each value is written once.
 */
export function caseOf<Value extends string | number | null>(
  syntax: SqlSyntax,
  column: string,
  keys: unknown[],
  values: Value[],
  { write = Number, otherwise }: { write?: (value: Value) => Part; otherwise?: string } = {},
): Part {
  const keysByValue = new Map<Value, unknown[]>();
  values.forEach((value, at) => {
    if (!keysByValue.get(value)?.push(keys[at])) keysByValue.set(value, [keys[at]]);
  });
  const groups = [...keysByValue].sort(([, a], [, b]) => b.length - a.length);
  const rest = otherwise ?? write(groups.shift()![0]);
  const cases = groups.map(
    ([value, some]) => compose`WHEN ${among(syntax, column, some)} THEN ${write(value)}`,
  );
  return cases.length === 0 ? rest : compose`CASE ${joined(cases, ' ')} ELSE ${rest} END`;
}

/** Several rows may hold only ids and integers. */
function valuesOf({ dialect }: SqlSyntax, rows: Row[]): Query {
  const names = Object.keys(rows[0]!);
  const columns = `(${names.join(', ')})`;
  if (dialect === 'mysql') return compose`${columns} VALUES ${parameter(rows.map(Object.values))}`;
  if (rows.length === 1)
    return compose`${columns} VALUES (${joined(Object.values(rows[0]!).map(parameter))})`;
  // PostgreSQL reads arrays much faster than a parameter for each value.
  const arrays = names.map((name) => {
    const values = rows.map((row) => row[name]);
    return compose`CAST(${parameter(values)} AS ${typeof values[0] === 'number' ? 'bigint' : 'text'}[])`;
  });
  return compose`${columns} SELECT * FROM unnest(${joined(arrays)})`;
}

/** Inserts the rows whose keys are free. */
export function insertNew(syntax: SqlSyntax, table: Table, rows: Row[]): Query {
  const into = compose`INTO ${syntax.table(table.name)} ${valuesOf(syntax, rows)}`;
  return syntax.dialect === 'postgres'
    ? compose`INSERT ${into} ON CONFLICT DO NOTHING`
    : compose`INSERT IGNORE ${into}`;
}

/** Inserts rows. Where the key is taken, the other columns are added to that row's. */
export function insertOrAdd(syntax: SqlSyntax, table: Table, key: string[], rows: Row[]): Query {
  const [name, values] = [syntax.table(table.name), valuesOf(syntax, rows)];
  const columns = Object.keys(rows[0]!).filter((column) => !key.includes(column));
  if (syntax.dialect === 'mysql') {
    const sums = columns.map((column) => `${column} = ${column} + VALUES(${column})`);
    return compose`INSERT INTO ${name} ${values} ON DUPLICATE KEY UPDATE ${joined(sums)}`;
  }
  const sums = columns.map((column) => `${column} = t.${column} + excluded.${column}`);
  return compose`INSERT INTO ${name} AS t ${values} ON CONFLICT (${joined(key)}) DO UPDATE SET ${joined(sums)}`;
}
