import type { DataSource, QueryResult, QueryRunner } from 'typeorm';
import { MAX_ID_BYTES } from '../../core/id.js';
import { UsageError } from '../../core/errors.js';
import { requireDialect, type Dialect } from './dialect.js';
import { isMissingTable } from './failure.js';

/** What differs between the databases when a statement is written. */
export class SqlSyntax {
  readonly dialect: Dialect;
  private readonly schema: string;

  constructor(dataSource: DataSource) {
    this.dialect = requireDialect(dataSource);
    const { schema } = dataSource.options as { schema?: string };
    this.schema = schema && this.dialect === 'postgres' ? `"${schema.replaceAll('"', '""')}".` : '';
  }

  /** One of our tables, ready for a statement. */
  table(name: string): string {
    return `${this.schema}redis_toolkit_${name}`;
  }

  /** A column type that compares text as Redis does. MySQL's collations ignore case and trailing spaces. */
  idType(maxBytes = MAX_ID_BYTES): string {
    return this.dialect === 'postgres' ? 'text COLLATE "C"' : `varbinary(${maxBytes})`;
  }

  /** A parameter for an `idType` column. As bytes, it does not depend on a MySQL connection's character set. */
  id(text: string): string | Buffer {
    return this.dialect === 'postgres' ? text : Buffer.from(text);
  }

  /** An expression for the database's clock, in milliseconds since 1970. */
  get nowMillis(): string {
    return this.dialect === 'postgres'
      ? 'CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS bigint)'
      : "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)";
  }
}

/** Runs statements, with `?` for each parameter, on one connection. */
export class Sql extends SqlSyntax {
  constructor(
    dataSource: DataSource,
    readonly runner: QueryRunner,
    private readonly beforeSending = (statement: string): string => statement,
  ) {
    super(dataSource);
  }

  /** Rows have strings for `idType` and decimal columns. A bigint may be a string or a number. */
  async rows<Row>(statement: string, parameters: unknown[] = []): Promise<Row[]> {
    const records = (await this.run(statement, parameters)).records as Record<string, unknown>[];
    for (const row of records) {
      for (const [column, value] of Object.entries(row)) {
        if (Buffer.isBuffer(value)) row[column] = value.toString();
      }
    }
    return records as Row[];
  }

  /** Resolves to the number of rows that the statement matched. */
  async execute(statement: string, parameters: unknown[] = []): Promise<number> {
    return (await this.run(statement, parameters)).affected ?? 0;
  }

  private async run(statement: string, parameters: unknown[]): Promise<QueryResult> {
    const text = this.beforeSending(this.dialect === 'postgres' ? numbered(statement) : statement);
    try {
      return await this.runner.query(text, parameters, true);
    } catch (error) {
      if (!isMissingTable(error)) throw error;
      const { message } = error as Error;
      const fix = message.includes('redis_toolkit_')
        ? 'Run the migration CreateRedisToolkitTables, or pass createTables: true.'
        : "Run your app's own migrations.";
      throw new UsageError('TABLE_MISSING', `${message}. ${fix}`, error);
    }
  }
}

/** PostgreSQL's placeholders. A quoted name may hold a question mark of its own. */
function numbered(statement: string): string {
  let position = 0;
  return statement.replace(/"[^"]*"|\?/g, (match) => (match === '?' ? `$${++position}` : match));
}
