// A fixture is plain JSON: Redis's keys by type, with each byte as one character, and SQL's tables with their rows.
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import { DataSource } from 'typeorm';
import { databaseType } from '../../scripts/servers/scratch-database.js';

export const FIXTURES = join(__dirname, 'fixtures');

const TYPES: Record<string, { read: string[]; write: string }> = {
  string: { read: ['GET'], write: 'SET' },
  hash: { read: ['HGETALL'], write: 'HSET' },
  zset: { read: ['ZRANGE', '0', '-1', 'WITHSCORES'], write: 'ZADD' },
};

export interface Fixture {
  /** What the writer was given, for the reader to compare with. */
  issued: { snowflake: string; token: number };
  /** The start of the server's `master_replid`, to which much of the state is bound. */
  history: string;
  keys: Record<string, { type: string; ttlMs: number; values: string[] }>;
  schema: string[];
  rows: Record<string, Record<string, unknown>[]>;
}

export async function historyOf(redis: Redis) {
  return /master_replid:(\w{16})/.exec(await redis.info('replication'))![1]!;
}

/** `redis` must speak RESP2, whose replies are flat lists. */
export async function dumpKeys(redis: Redis) {
  const keys: Fixture['keys'] = {};
  for (const key of (await redis.keys('*')).sort()) {
    const type = await redis.type(key);
    if (type === 'none') continue;
    const [command, ...args] = TYPES[type]!.read;
    const reply = [await redis.callBuffer(command!, key, ...args)].flat() as Buffer[];
    keys[key] = {
      type,
      ttlMs: await redis.pttl(key),
      values: reply.map((bytes) => bytes.toString('latin1')),
    };
  }
  return keys;
}

export async function loadKeys(redis: Redis, keys: Fixture['keys']) {
  for (const [key, { type, ttlMs, values }] of Object.entries(keys)) {
    const bytes = values.map((text) => Buffer.from(text, 'latin1'));
    // ZADD wants each score before its member.
    await redis.call(TYPES[type]!.write, key, ...(type === 'zset' ? bytes.reverse() : bytes));
    if (ttlMs > 0) await redis.pexpire(key, ttlMs);
  }
}

export async function dumpRows(dataSource: DataSource, schema: string[]) {
  const rows: Fixture['rows'] = {};
  const asText = ([column, value]) => [column, Buffer.isBuffer(value) ? value.toString() : value];
  for (const [, table] of schema.join('\n').matchAll(/CREATE TABLE (?:IF NOT EXISTS )?(\w+)/g)) {
    const found: object[] = await dataSource.query(`SELECT * FROM ${table}`);
    rows[table!] = found.map((row) => Object.fromEntries(Object.entries(row).map(asText)));
  }
  return rows;
}

export async function loadTables(url: string, { schema, rows }: Fixture) {
  const dataSource = await new DataSource({ type: databaseType(url), url }).initialize();
  try {
    for (const statement of schema) await dataSource.query(statement);
    for (const [table, all] of Object.entries(rows)) {
      if (all.length === 0) continue;
      await dataSource.createQueryBuilder().insert().into(table, Object.keys(all[0]!)).values(all).execute();
    }
  } finally {
    await dataSource.destroy();
  }
}
