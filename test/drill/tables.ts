import { setTimeout as sleep } from 'node:timers/promises';
import type { DataSource } from 'typeorm';

export const LOCK_KEYS = ['a', 'b'];
export const CACHED_ROWS = [1, 2, 3, 4, 5, 6, 7, 8];

/** The app's own tables. None has a constraint that would hide a broken guarantee. */
export async function createTables(sql: DataSource) {
  const statements = [
    'CREATE TABLE invoices (number integer NOT NULL)',
    'CREATE TABLE accounts (id varchar(8) PRIMARY KEY, balance integer NOT NULL)',
    'CREATE TABLE deposits (account varchar(8) NOT NULL, balance_seen integer NOT NULL)',
    'CREATE TABLE documents (id integer PRIMARY KEY, version integer NOT NULL)',
    'CREATE TABLE orders (id varchar(64) NOT NULL, sku varchar(16) NOT NULL, quantity integer NOT NULL)',
    ...LOCK_KEYS.map((key) => `INSERT INTO accounts VALUES ('${key}', 0)`),
    ...CACHED_ROWS.map((id) => `INSERT INTO documents VALUES (${id}, 0)`),
  ];
  for (const statement of statements) await sql.query(statement);
}

/** The cache's loader. It dawdles after its read, as a loader that makes a second query would. */
export async function loadVersion(sql: DataSource, id: number): Promise<number> {
  const [{ version }] = await sql.query(`SELECT version FROM documents WHERE id = ${id}`);
  await sleep(5);
  return version;
}
