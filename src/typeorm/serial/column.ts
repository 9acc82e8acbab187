import type { DataSource, ObjectLiteral, Repository } from 'typeorm';
import { InvalidArgumentError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import { requireDialect } from '../sql/dialect.js';
import { Sql } from '../sql/sql.js';
import { dataSourceOf } from '../transaction/track.js';

/** One of the app's own columns, ready for a statement. */
export interface AppColumn {
  readonly dataSource: DataSource;
  readonly table: string;
  /** An expression for its value as text, whatever its type. */
  readonly text: string;
}

export function columnOf<Entity extends ObjectLiteral>(
  { metadata, manager }: Repository<Entity>,
  property: string,
): AppColumn {
  const dataSource = dataSourceOf(manager);
  const column = metadata.findColumnWithPropertyPath(property);
  if (!column) {
    const known = metadata.columns.map(({ propertyPath }) => propertyPath).join(', ');
    throw new InvalidArgumentError(`${metadata.name} has no column ${quote(property)}; it has ${known}`);
  }
  const escape = (name: string): string => dataSource.driver.escape(name);
  const name = escape(column.databaseName);
  return {
    dataSource,
    table: metadata.tablePath.split('.').map(escape).join('.'),
    // MySQL converts by itself, and a cast would keep it from using the column's index.
    text: requireDialect(dataSource) === 'postgres' ? `CAST(${name} AS text)` : name,
  };
}

/** Runs statements on a connection of the app's pool, to its primary. */
export async function withAppConnection<Result>(
  dataSource: DataSource,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  const runner = dataSource.createQueryRunner();
  try {
    return await work(new Sql(dataSource, runner));
  } finally {
    await runner.release();
  }
}
