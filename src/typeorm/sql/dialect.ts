import type { DataSource } from 'typeorm';
import { UsageError } from '../../core/errors.js';

/** `mysql` covers MariaDB too. */
export type Dialect = 'postgres' | 'mysql';

const DIALECTS: Partial<Record<string, Dialect>> = { postgres: 'postgres', mysql: 'mysql', mariadb: 'mysql' };

export function dialectOf(dataSource: DataSource): Dialect | undefined {
  return DIALECTS[dataSource.options.type];
}

export function requireDialect(dataSource: DataSource): Dialect {
  const dialect = dialectOf(dataSource);
  if (dialect) return dialect;
  throw new UsageError(
    'DATABASE_UNSUPPORTED',
    `The SQL stores need PostgreSQL, MySQL or MariaDB, and this DataSource is ${dataSource.options.type}.`,
  );
}
