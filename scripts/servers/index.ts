// The servers for tests, benchmarks and the shop: the ones that the environment names, or else private ones.
import { RedisServer } from './redis.js';
import type { Server } from './server-process.js';
import { startMariaDb, startPostgres } from './sql.js';

async function serverAt(url: string | undefined, start: () => Promise<Server>): Promise<Server> {
  return url ? { url, stop: () => Promise.resolve() } : start();
}

export const redisServer = (): Promise<Server> => serverAt(process.env.REDIS_URL, () => RedisServer.start());
export const postgresServer = (): Promise<Server> => serverAt(process.env.DATABASE_URL, startPostgres);
export const mariaDbServer = (): Promise<Server> => serverAt(process.env.MARIADB_URL, startMariaDb);
