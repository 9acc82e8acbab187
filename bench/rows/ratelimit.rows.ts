import type { Redis } from 'ioredis';
import { RedisRateLimiter, type RateLimitAlgorithm, type RateLimitResult } from 'nestjs-redis-toolkit';
import type { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { guardedRoute } from '../http/guarded-route.js';
import type { ServerOptions } from '../http/server.js';
import { expectEqual, forEachOf, upTo } from '../inputs.js';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';

const LIMIT = 1_000_000;
const WINDOW_SECONDS = 600;
const RULE = { limit: LIMIT, window: '10m' } as const;
const HOURLY = { limit: LIMIT, window: '1h' } as const;
const SPENT = { limit: 1, window: '10m' } as const;
const KEYS = 10_000;
const USES = ['redis', 'keys', 'ids'] as const;
const FLEXIBLE = 'rate-limiter-flexible';

const keysOf = ({ inputs }: Stage, count: number): string[] =>
  upTo(count).map((at) => inputs.key(`user-${at}`));
const used = ({ limit, remaining }: RateLimitResult): number => limit - remaining;

type Flexible = (storeClient: Redis, keyPrefix: string, options?: object) => RateLimiterRedis;

async function loadFlexible(): Promise<Flexible> {
  const { RateLimiterRedis } = await import('rate-limiter-flexible');
  return (storeClient, keyPrefix, options) =>
    new RateLimiterRedis({ storeClient, keyPrefix, points: LIMIT, duration: WINDOW_SECONDS, ...options });
}

function consumeRow(row: Omit<Row, 'setUp'>, algorithm?: RateLimitAlgorithm): Row {
  return {
    uses: USES,
    ...row,
    async setUp(stage) {
      const { ThrottlerStorageRedisService } = await import('@nest-lab/throttler-storage-redis');
      const [limiter, flexible] = [(await stage.app()).get(RedisRateLimiter), await loadFlexible()];
      const [keys, pick] = [keysOf(stage, KEYS), stage.inputs.picker(KEYS)];

      /** No key may be charged for more calls than it had, and after a round the first is charged for all. */
      function counted<Result>(
        name: string,
        consume: (key: string) => Promise<Result>,
        usedBy: (result: Result) => number,
        refills = false,
      ): Contender {
        const calls = new Uint32Array(KEYS);
        const call = (at: number): Promise<Result> => {
          calls[at]!++;
          return consume(keys[at]!);
        };
        return stage.loop(name, (serial) => call(pick(serial)), {
          check: (result, serial) => usedBy(result) >= 1 && usedBy(result) <= calls[pick(serial)]!,
          verify: async () => refills || expectEqual(`The count of ${name}`, usedBy(await call(0)), calls[0]),
        });
      }

      const ttl = WINDOW_SECONDS * 1000;
      return {
        ours: counted(
          'toolkit',
          (key) => limiter.consume(key, { limit: LIMIT, window: '10m', algorithm }),
          used,
          algorithm === 'token-bucket',
        ),
        peers: [
          ...stage.peers(FLEXIBLE, (name, redis, prefix) => {
            const peer = flexible(redis, prefix);
            return counted(
              name,
              (key) => peer.consume(key),
              (result) => result.consumedPoints,
            );
          }),
          ...stage.peers('@nest-lab/throttler-storage-redis', (name, redis, prefix) => {
            const storage = new ThrottlerStorageRedisService(redis);
            return counted(
              name,
              (key) => storage.increment(key, ttl, LIMIT, ttl, prefix),
              (result) => result.totalHits,
            );
          }),
        ],
      };
    },
  };
}

/** A call on keys that have each been charged once. Each side resolves to whether its result was right. */
interface Method {
  readonly keys?: number;
  readonly rule?: { limit: number; window: '10m' };
  readonly peerOptions?: object;
  ours(limiter: RedisRateLimiter, key: string): Promise<boolean>;
  peer(limiter: RateLimiterRedis, key: string, second: RateLimiterRedis): Promise<boolean>;
}

function methodRow([name, method]: [string, Method]): Row {
  const { keys: count = KEYS, rule = RULE, peerOptions } = method;
  return {
    name: `ratelimit: ${name}`,
    uses: USES,
    async setUp(stage) {
      const [limiter, flexible] = [(await stage.app()).get(RedisRateLimiter), await loadFlexible()];
      const [keys, pick] = [keysOf(stage, count), stage.inputs.picker(count)];
      const filler = flexible(stage.redis(true), stage.prefix);
      await forEachOf(count, (at) =>
        Promise.all([limiter.consume(keys[at]!, rule), filler.consume(keys[at]!)]),
      );
      const loop = (contender: string, call: (key: string) => Promise<boolean>): Contender =>
        stage.loop(contender, (serial) => call(keys[pick(serial)]!), { check: Boolean });
      return {
        ours: loop('toolkit', (key) => method.ours(limiter, key)),
        peers: stage.peers(FLEXIBLE, (peer, redis, prefix) => {
          const [first, second] = [flexible(redis, stage.prefix, peerOptions), flexible(redis, prefix)];
          return loop(peer, (key) => method.peer(first, key, second));
        }),
      };
    },
  };
}

const bothCharged = async (...calls: Promise<RateLimiterRes>[]): Promise<boolean> =>
  (await Promise.all(calls)).every(({ consumedPoints }) => consumedPoints >= 1);

const refusals = (keys: number): Method => ({
  keys,
  rule: SPENT,
  // The peer too can remember its refusals in the process.
  peerOptions: { points: 1, inMemoryBlockOnConsumed: 1 },
  ours: async (limiter, key) => !(await limiter.consume(key, SPENT)).allowed,
  peer: (limiter, key) =>
    limiter.consume(key).then(
      () => false,
      (refusal: unknown) => !(refusal instanceof Error),
    ),
});

const METHODS: Record<string, Method> = {
  'a million keys': {
    keys: 1_000_000,
    ours: async (limiter, key) => used(await limiter.consume(key, RULE)) > 1,
    peer: async (limiter, key) => (await limiter.consume(key)).consumedPoints > 1,
  },
  'refused, 100 keys': refusals(100),
  'refused, 50,000 keys': refusals(50_000),
  'two limits on a key': {
    ours: async (limiter, key) => used(await limiter.consume(key, [RULE, HOURLY])) > 1,
    peer: (first, key, second) => bothCharged(first.consume(key), second.consume(key)),
  },
  'consumeAll, a user and an address': {
    ours: async (limiter, key) =>
      used(
        await limiter.consumeAll([
          { key, ...RULE },
          { key: `ip-${key}`, ...HOURLY },
        ]),
      ) > 1,
    peer: (first, key, second) => bothCharged(first.consume(key), second.consume(`ip-${key}`)),
  },
  peek: {
    ours: async (limiter, key) => used(await limiter.peek(key, RULE)) === 1,
    peer: async (limiter, key) => (await limiter.get(key))?.consumedPoints === 1,
  },
  'consume and reset': {
    ours: async (limiter, key) => (await limiter.consume(key, RULE)).allowed && limiter.reset(key, RULE),
    async peer(limiter, key) {
      const { consumedPoints } = await limiter.consume(key);
      await limiter.delete(key);
      return consumedPoints >= 1;
    },
  },
};

function httpRow(name: string, { guard, platform }: ServerOptions, target?: number): Row {
  return {
    name,
    target,
    uses: ['redis'],
    async setUp(stage) {
      const theirs = { guard: 'their storage', platform } as const;
      const [ours, ...peers] = await Promise.all([
        guardedRoute(stage, guard, { guard, platform }),
        guardedRoute(stage, '@nestjs/throttler on Redis', theirs),
        guardedRoute(stage, '@nestjs/throttler on Redis, auto-pipelined', {
          ...theirs,
          autoPipelining: true,
        }),
      ]);
      return { ours, peers };
    },
  };
}

export const rows: Row[] = [
  consumeRow({ name: 'ratelimit: 10,000 keys', target: 4 }),
  consumeRow({ name: "ratelimit: sliding window, against the peers' fixed one" }, 'sliding-window'),
  consumeRow({ name: "ratelimit: token bucket, against the peers' fixed window" }, 'token-bucket'),
  consumeRow({
    name: 'ratelimit: 10,000 keys on a 3-node Cluster',
    target: 3,
    callers: 256,
    setting: 'cluster',
  }),
  ...Object.entries(METHODS).map(methodRow),
  httpRow('ratelimit: guarded Fastify route, under wrk', { guard: 'RateLimit', platform: 'Fastify' }, 1.8),
  httpRow('ratelimit: guarded Express route, under wrk', { guard: 'RateLimit', platform: 'Express' }),
  httpRow('ratelimit: ThrottlerGuard on our storage, under wrk', {
    guard: 'our storage',
    platform: 'Fastify',
  }),
];
