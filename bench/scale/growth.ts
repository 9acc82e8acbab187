import { setTimeout as sleep } from 'node:timers/promises';
import {
  onEvent,
  RedisCaches,
  RedisCounters,
  RedisInventories,
  RedisLocks,
  RedisRateLimiter,
  type Cache,
  type Durability,
  type Inventory,
  type Lock,
  type LockOptions,
} from 'nestjs-redis-toolkit';
import { expectEqual, forEachOf, sumOf, upTo } from '../inputs.js';
import type { Stage } from '../stage.js';

export interface Scenario {
  readonly name: string;
  /** The usual size. */
  readonly size: number;
  /** What the cost is for. */
  readonly per: string;
  /** Microseconds. It throws if the work gave a wrong result. */
  cost(stage: Stage, size: number): Promise<number>;
}

const UNITS = 1e9;
const RENEWED_LEASE_MS = 3000;
const ONE_UNIT = [{ sku: 0, quantity: 1 }];

async function microsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) * 1000;
}

/** The time for each call, with all the stage's callers at work. A call resolves to whether it was right. */
async function steadyCost(stage: Stage, call: (serial: number) => Promise<boolean>): Promise<number> {
  return 1e6 / (await stage.loop('The scenario', call, { check: Boolean }).measure()).value;
}

async function holdLocks(
  locks: RedisLocks,
  count: number,
  options?: LockOptions,
): Promise<() => Promise<void>> {
  const held: Lock[] = [];
  await forEachOf(count, async (at) => held.push(await locks.acquire(`held:${at}`, options)));
  // A release rejects if the lock was lost.
  return () => forEachOf(count, (at) => held[at]!.release());
}

async function filteredCache(
  stage: Stage,
  capacity: number,
): Promise<{ cache: Cache<object>; micros: number }> {
  const caches = (await stage.app()).get(RedisCaches);
  function* ids(): Iterable<number> {
    for (let id = 0; id < capacity; id++) yield id;
  }
  const built = new Promise<{ ids: number; millis: number }>((resolve) =>
    stage.onClose(onEvent('cache-filter-built', resolve)),
  );
  const load = (id: unknown): object | null => (Number(id) < capacity ? { id } : null);
  const cache = caches.define<object>('product', { ttl: '10m', load, bloom: { ids, capacity } });
  const { millis } = await built;
  expectEqual('Whether the last id is found', (await cache.get(capacity - 1)) !== null, true);
  return { cache, micros: millis * 1000 };
}

async function stockOf(stage: Stage, durability: Durability, skus = 1): Promise<Inventory> {
  const app = await stage.app({ sql: durability === 'store' });
  const stock = app.get(RedisInventories).define('shop', { durability });
  await forEachOf(skus, (sku) => stock.create(sku, { stock: UNITS, price: '199.00' }));
  return stock;
}

function stockScenarios(durability: Durability): Scenario[] {
  const name = `inventory, ${durability === 'store' ? 'durable' : "durability 'redis'"}`;
  return [
    {
      name: `${name}: open reservations`,
      size: 10_000,
      per: 'reserve and release',
      async cost(stage, size) {
        const stock = await stockOf(stage, durability);
        await forEachOf(size, (at) => stock.reserve(ONE_UNIT, { id: `open-${at}` }));
        return steadyCost(stage, async (id) => {
          await stock.reserve(ONE_UNIT, { id });
          return (await stock.release(id)).released;
        });
      },
    },
    {
      name: `${name}: reservations that expire at once`,
      size: 1000,
      per: 'reservation swept',
      async cost(stage, size) {
        const stock = await stockOf(stage, durability);
        const times: number[] = [];
        const swept = new Promise<void>((resolve) =>
          stage.onClose(
            onEvent('reservation-expired', () => times.push(performance.now()) === size && resolve()),
          ),
        );
        const expiry = Date.now() + 500 + size / 4;
        await forEachOf(size, (id) =>
          stock.reserve(ONE_UNIT, { id, ttl: `${Math.max(Math.round(expiry - Date.now()), 100)}ms` }),
        );
        await swept;
        expectEqual('The stock', (await stock.get(0))?.stock, UNITS);
        return ((times.at(-1)! - times[0]!) * 1000) / size;
      },
    },
    {
      name: `${name}: lines in an order`,
      size: 10,
      per: 'line',
      async cost(stage, size) {
        const stock = await stockOf(stage, durability, size);
        // Equal orders in one batch would be merged, which only small ones can be.
        const orders = upTo(8).map((at) => upTo(size).map((sku) => ({ sku, quantity: at + 1 })));
        const deduct = async (serial: number): Promise<boolean> =>
          (await stock.deduct(orders[serial % orders.length]!)).lines.length === size;
        return (await steadyCost(stage, deduct)) / size;
      },
    },
  ];
}

export const scenarios: Scenario[] = [
  {
    name: 'ratelimit: keys',
    size: 100_000,
    per: 'call',
    async cost(stage, size) {
      const limiter = (await stage.app()).get(RedisRateLimiter);
      const consume = async (serial: number): Promise<boolean> =>
        (await limiter.consume(serial % size, { limit: 1e6, window: '10m' })).allowed;
      await forEachOf(size, consume);
      return steadyCost(stage, consume);
    },
  },
  {
    name: 'cache: keys',
    size: 20_000,
    per: 'hit',
    async cost(stage, size) {
      const cache = (await stage.app())
        .get(RedisCaches)
        .define('product', { ttl: '10m', load: (id: number) => ({ id }) });
      const get = async (serial: number): Promise<boolean> =>
        (await cache.get(serial % size))?.id === serial % size;
      await forEachOf(size, get);
      return steadyCost(stage, get);
    },
  },
  {
    name: 'cache: Bloom capacity, the build',
    size: 1_000_000,
    per: 'id',
    cost: async (stage, size) => (await filteredCache(stage, size)).micros / size,
  },
  {
    name: 'cache: Bloom capacity, a refusal',
    size: 1_000_000,
    per: 'call',
    async cost(stage, size) {
      const { cache } = await filteredCache(stage, size);
      return steadyCost(stage, async (serial) => (await cache.get(size + serial)) === null);
    },
  },
  {
    name: 'lock: waiters on one key',
    size: 1000,
    per: 'turn',
    async cost(stage, size) {
      const locks = (await stage.app()).get(RedisLocks);
      const tokens = new Set<number>();
      const turn = (): Promise<unknown> =>
        locks.withLock('hot', ({ token }) => tokens.add(token), { wait: '10m' });
      const micros = await microsOf(() => forEachOf(size, turn, size));
      expectEqual('The number of turns', tokens.size, size);
      return micros / size;
    },
  },
  {
    name: 'lock: held at once, another lock',
    size: 1000,
    per: 'acquire and release',
    async cost(stage, size) {
      const locks = (await stage.app()).get(RedisLocks);
      const release = await holdLocks(locks, size, { lease: `${RENEWED_LEASE_MS}ms` });
      const cost = await steadyCost(stage, (serial) => locks.withLock(serial, ({ token }) => token > 0));
      await release();
      return cost;
    },
  },
  {
    name: 'lock: held at once, the watchdog',
    size: 1000,
    per: "lock's lease, CPU of Node and Redis",
    async cost(stage, size) {
      const release = await holdLocks((await stage.app()).get(RedisLocks), size, {
        lease: `${RENEWED_LEASE_MS}ms`,
      });
      const cpuMicros = async (): Promise<number> =>
        sumOf([await stage.redisCpuMicros(), ...Object.values({ ...process.cpuUsage() })]);
      const before = await cpuMicros();
      await sleep(RENEWED_LEASE_MS);
      const spent = (await cpuMicros()) - before;
      await release();
      return spent / size;
    },
  },
  {
    name: 'counter: ids, with the flush',
    size: 50_000,
    per: 'id',
    async cost(stage, size) {
      const views = (await stage.app({ sql: true })).get(RedisCounters).define('views');
      const micros = await microsOf(() =>
        forEachOf(size, (id) => views.increment(id)).then(() => views.flush()),
      );
      expectEqual('The sum of three totals', sumOf(await views.getMany([0, size >> 1, size - 1])), 3);
      return micros / size;
    },
  },
  ...stockScenarios('redis'),
  ...stockScenarios('store'),
];
