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
  return (await owned(scratchDatabase(serverUrl))).url;
}

/** A Redis for this test alone, to flush, freeze, kill or restore. */
export const privateRedis = (settings: string[] = []) => owned(RedisServer.start(settings));

/** Stops servers that are starting, such as a Cluster, when the test ends. */
export async function owned<Servers extends { stop(): Promise<void> }>(starting: Promise<Servers>) {
  const servers = await starting;
  onCleanup(() => servers.stop());
  return servers;
}

/** A plain client, to look at keys. */
export function redisClient(url = process.env.REDIS_URL!, options = {}) {
  const client = new Redis(url, options).on('error', () => undefined);
  onCleanup(() => client.disconnect());
  return client;
}
