import type { ObjectLiteral, Repository } from 'typeorm';
import type { ParsedSerial, ParsedSnowflake, Serial } from '../../serial/index.js';
import type { Sql } from '../sql/sql.js';
import { AuditTally, type SerialAudit } from './audit-tally.js';
import { columnOf, withAppConnection } from './column.js';

const PAGE_SIZE = 5000;

interface Group {
  number: string | Buffer | null;
  copies: string | number;
}

/**
 * Reads a column once, as a stream, and reports its duplicates, its malformed numbers and how densely each
 * period is filled. It changes nothing, and includes soft-deleted rows.
 */
export async function auditSerials<Entity extends ObjectLiteral>(
  serial: Serial<ParsedSerial | ParsedSnowflake>,
  repository: Repository<Entity>,
  property: string,
): Promise<SerialAudit> {
  const { dataSource, table, text } = columnOf(repository, property);
  return withAppConnection(dataSource, async (sql) => {
    // The database finds the duplicates, so memory does not grow with the table. CONCAT keeps a bigint exact.
    const number = sql.dialect === 'postgres' ? text : `CONCAT(${text})`;
    const query = `SELECT ${number} AS number, COUNT(*) AS copies FROM ${table} GROUP BY ${text}`;
    const tally = new AuditTally(serial);
    for await (const group of stream(sql, query)) {
      tally.add(group.number === null ? null : String(group.number), Number(group.copies));
    }
    return tally.report();
  });
}

async function* stream(sql: Sql, query: string): AsyncGenerator<Group> {
  if (sql.dialect === 'mysql') {
    yield* (await sql.runner.stream(query)) as AsyncIterable<Group>;
    return;
  }
  // TypeORM's own stream needs one more package on PostgreSQL.
  await sql.execute('BEGIN READ ONLY');
  try {
    await sql.execute(`DECLARE serial_audit NO SCROLL CURSOR FOR ${query}`);
    for (;;) {
      const page = await sql.rows<Group>(`FETCH ${PAGE_SIZE} FROM serial_audit`);
      if (page.length === 0) return;
      yield* page;
    }
  } finally {
    await sql.execute('ROLLBACK');
  }
}
