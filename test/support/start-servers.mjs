import { require } from 'tsx/cjs/api';

export default async function startServers() {
  const { redisServer, postgresServer, mariaDbServer } = require('../../scripts/servers/index.ts', import.meta
    .url);
  const [redis, postgres, mariaDb] = await Promise.all([redisServer(), postgresServer(), mariaDbServer()]);
  Object.assign(process.env, { REDIS_URL: redis.url, DATABASE_URL: postgres.url, MARIADB_URL: mariaDb.url });
  globalThis.servers = [redis, postgres, mariaDb];
}
