import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { RedisCluster } from '../scripts/servers/cluster.js';
import { mariaDbServer, postgresServer } from '../scripts/servers/index.js';
import { RedisServer } from '../scripts/servers/redis.js';
import type { Server } from '../scripts/servers/server-process.js';
import { medianMillis } from './median.js';
import type { Setting, Venue } from './settings.js';

const databases: { postgres?: Server; mariadb?: Server } = {};

/** Every use gets a new, private Redis, so that none pays for another's keys or shares its CPU time. */
export async function inVenue<Result>(
  setting: Setting | undefined,
  work: (venue: Venue, servers: RedisServer[]) => Promise<Result>,
): Promise<Result> {
  const database =
    setting === 'mariadb'
      ? (databases.mariadb ??= await mariaDbServer())
      : (databases.postgres ??= await postgresServer());
  const servers = setting === 'cluster' ? (await RedisCluster.start()).servers : [await RedisServer.start()];
  const nodes = servers.map(({ url }) => url);
  const proxy = setting === 'delay' ? fork(join(__dirname, 'delay-proxy.ts'), nodes) : undefined;
  try {
    const redisUrl = proxy ? ((await once(proxy, 'message'))[0] as string) : nodes[0]!;
    return await work({ setting, redisUrl, nodes, databaseUrl: database.url }, servers);
  } finally {
    proxy?.kill();
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export async function stopDatabases(): Promise<void> {
  await Promise.all(Object.values(databases).map((server) => server.stop()));
}

/** Runs a file in a process of its own, so that it inherits no heap or async hooks. Undefined if it failed. */
export async function runIn<Answer>(venue: Venue, file: string, job: unknown): Promise<Answer | undefined> {
  const child = fork(file, [JSON.stringify(job)], {
    execArgv: [...process.execArgv, '--expose-gc'],
    env: {
      ...process.env,
      BENCH_VENUE: JSON.stringify(venue),
      REDIS_URL: venue.redisUrl,
      DATABASE_URL: venue.databaseUrl,
    },
  });
  let answer: Answer | undefined;
  child.on('message', (message) => (answer = message as Answer));
  await once(child, 'close');
  if (answer === undefined) process.exitCode = 1;
  return answer;
}

export function describeMachine(setting?: Setting): Promise<string> {
  return inVenue(setting, async ({ redisUrl }) => {
    const client = new Redis(redisUrl);
    const version = /redis_version:(\S+)/.exec(await client.info('server'))?.[1] ?? '';
    const roundTrip = await medianMillis(() => client.ping(), 101);
    client.disconnect();
    const machine = `${cpus().length} × ${cpus()[0]?.model ?? 'CPU'}, Node ${process.versions.node}`;
    return `${machine}, Redis ${version}, round trip ${roundTrip.toFixed(2)} ms`;
  });
}
