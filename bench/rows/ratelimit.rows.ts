import { Cluster, type Redis } from 'ioredis';
import { RedisRateLimiter, type RateLimitAlgorithm } from 'nestjs-redis-toolkit';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { guardedRoute } from '../http/guarded-route.js';
import type { ServerOptions } from '../http/server.js';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';

const LIMIT = 1_000_000;
const WINDOW_SECONDS = 600;
const KEYS = Array.from({ length: 10_000 }, (_, at) => `user-${at}`);

/** Calls go round the keys, so a call's number says how much of its key's limit must be used. */
function roundRobin<Result>(
  stage: Stage,
  name: string,
  consume: (key: string) => Promise<Result>,
  usedBy: (result: Result) => number,
  refills = false,
): Contender {
  return stage.loop(name, (serial) => consume(KEYS[serial % KEYS.length]!), {
    check(result, serial) {
      const [used, calls] = [usedBy(result), Math.floor(serial / KEYS.length) + 1];
      return refills ? used >= 1 && used <= calls : used === calls;
    },
  });
}

function toolkit(stage: Stage, limiter: RedisRateLimiter, algorithm?: RateLimitAlgorithm): Contender {
  return roundRobin(
    stage,
    'consume',
    (key) => limiter.consume(key, { limit: LIMIT, window: '10m', algorithm }),
    (result) => LIMIT - result.remaining,
    algorithm === 'token-bucket',
  );
}

async function flexibleOn(
  stage: Stage,
): Promise<(name: string, storeClient: Redis | Cluster, keyPrefix: string) => Contender> {
  const { RateLimiterRedis } = await import('rate-limiter-flexible');
  return (name, storeClient, keyPrefix) => {
    const limiter = new RateLimiterRedis({ storeClient, keyPrefix, points: LIMIT, duration: WINDOW_SECONDS });
    return roundRobin(
      stage,
      name,
      (key) => limiter.consume(key),
      (result) => result.consumedPoints,
    );
  };
}

async function peersOf(stage: Stage): Promise<Contender[]> {
  const { ThrottlerStorageRedisService } = await import('@nest-lab/throttler-storage-redis');
  return [
    ...stage.peers('rate-limiter-flexible', await flexibleOn(stage)),
    ...stage.peers('@nest-lab/throttler-storage-redis', (name, redis, prefix) => {
      const storage = new ThrottlerStorageRedisService(redis);
      const ttl = WINDOW_SECONDS * 1000;
      return roundRobin(
        stage,
        name,
        (key) => storage.increment(key, ttl, LIMIT, ttl, prefix),
        (result) => result.totalHits,
      );
    }),
  ];
}

function limiterRow(name: string, algorithm?: RateLimitAlgorithm, target?: number): Row {
  return {
    name,
    target,
    async setUp(stage) {
      const limiter = (await stage.app()).get(RedisRateLimiter);
      return { ours: toolkit(stage, limiter, algorithm), peers: await peersOf(stage) };
    },
  };
}

const clusterRow: Row = {
  name: 'ratelimit: 10,000 keys on a 3-node Cluster',
  target: 3,
  callers: 256,
  async setUp(stage) {
    const cluster = await RedisCluster.start();
    stage.onClose(() => cluster.stop());
    const nodes = cluster.servers.map(({ url }) => url);
    const connect = (enableAutoPipelining = false): Cluster => {
      const client = new Cluster(nodes, { enableAutoPipelining });
      stage.onClose(() => client.disconnect());
      return client;
    };
    const app = await stage.app({ redis: connect() });
    const flexible = await flexibleOn(stage);
    const peers = [
      flexible('rate-limiter-flexible', connect(), `${stage.prefix}:plain`),
      flexible('rate-limiter-flexible, auto-pipelined', connect(true), `${stage.prefix}:piped`),
    ];
    return { ours: toolkit(stage, app.get(RedisRateLimiter)), peers };
  },
};

function httpRow(name: string, guard: ServerOptions['guard'], target?: number): Row {
  return {
    name,
    target,
    async setUp(stage) {
      const [ours, ...peers] = await Promise.all([
        guardedRoute(stage, guard, { guard }),
        guardedRoute(stage, '@nestjs/throttler on Redis', { guard: 'their storage' }),
        guardedRoute(stage, '@nestjs/throttler on Redis, auto-pipelined', {
          guard: 'their storage',
          autoPipelining: true,
        }),
      ]);
      return { ours, peers };
    },
  };
}

export const rows: Row[] = [
  limiterRow('ratelimit: 10,000 keys', undefined, 4),
  limiterRow("ratelimit: sliding window, against the peers' fixed one", 'sliding-window'),
  limiterRow("ratelimit: token bucket, against the peers' fixed window", 'token-bucket'),
  clusterRow,
  httpRow('ratelimit: guarded Fastify route, under wrk', 'RateLimit', 1.8),
  httpRow('ratelimit: ThrottlerGuard on our storage, under wrk', 'our storage'),
];
