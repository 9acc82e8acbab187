import { randomBytes } from 'node:crypto';
import { DataSource } from 'typeorm';
import type { Server } from './server-process.js';

export function databaseType(url: string): 'postgres' | 'mariadb' {
  return url.startsWith('postgres') ? 'postgres' : 'mariadb';
}

async function run(url: string, statement: string): Promise<void> {
  const dataSource = await new DataSource({ type: databaseType(url), url }).initialize();
  await dataSource.query(statement).finally(() => dataSource.destroy());
}

/** A new, empty database, so that nothing else on the server is touched. `stop` drops it. */
export async function scratchDatabase(serverUrl: string): Promise<Server> {
  const name = `toolkit_${randomBytes(6).toString('hex')}`;
  const url = new URL(serverUrl);
  url.pathname = name;
  await run(serverUrl, `CREATE DATABASE ${name}`);
  const force = databaseType(serverUrl) === 'postgres' ? ' WITH (FORCE)' : '';
  return { url: url.href, stop: () => run(serverUrl, `DROP DATABASE ${name}${force}`) };
}
