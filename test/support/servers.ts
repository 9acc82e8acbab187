import { Redis } from 'ioredis';
import { RedisServer } from '../../scripts/servers/redis.js';
import { scratchDatabase } from '../../scripts/servers/scratch-database.js';
import { onCleanup } from './cleanup.js';

/** For `describe.each(DATABASES)('on $name', ({ newDatabase }) => …)`. */
export const DATABASES = [
  { name: 'PostgreSQL', dialect: 'postgres', newDatabase: () => newDatabase(process.env.DATABASE_URL!) },
  { name: 'MariaDB', dialect: 'mysql', newDatabase: () => newDatabase(process.env.MARIADB_URL!) },
] as const;

/** The URL of an empty database that lasts for this test. */
export async function newDatabase(serverUrl = process.env.DATABASE_URL!) {
  const database = await scratchDatabase(serverUrl);
  onCleanup(() => database.stop());
  return database.url;
}

/** A Redis for this test alone, to flush, freeze, kill or restore. */
export async function privateRedis(settings: string[] = []) {
  const server = await RedisServer.start(settings);
  onCleanup(() => server.stop());
  return server;
}

/** A plain client, to look at keys. */
export function redisClient(url = process.env.REDIS_URL!, options = {}) {
  const client = new Redis(url, options).on('error', () => undefined);
  onCleanup(() => client.disconnect());
  return client;
}
