import { setImmediate as nextTurn } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import {
  RedisCaches,
  RedisCounters,
  RedisInventories,
  RedisLocks,
  RedisRateLimiter,
  RedisSerials,
  RedisToolkitError,
  type Durability,
} from 'nestjs-redis-toolkit';
import { forEachOf } from '../inputs.js';
import type { Stage } from '../stage.js';

type Call = (serial: number) => Promise<unknown>;

/** A feature's call on ever-new keys. What it leaves in Redis is short-lived, so that Redis stays small. */
export interface Feature {
  readonly name: string;
  readonly sql?: boolean;
  call(app: INestApplicationContext): Call | Promise<Call>;
}

/** The heap after GC, in bytes, a quarter of the way through some calls and after them all. */
export interface Span {
  readonly calls: number;
  readonly early: number;
  readonly late: number;
}

const CALLS_AT_A_TIME = 2048;
const FLUSH_EVERY = 100_000;

const deducting =
  (durability: Durability): Feature['call'] =>
  async (app) => {
    const stock = app.get(RedisInventories).define('shop', { durability, keepIds: '1s' });
    await stock.create('mug', { stock: 1e9 });
    return (id) => stock.deduct([{ sku: 'mug', quantity: 1 }], { id });
  };

export const features: Feature[] = [
  {
    name: 'serial: a new scope in each call',
    sql: true,
    call(app) {
      const serial = app.get(RedisSerials).define('order', { format: '{scope}-{seq:10}' });
      return (scope) => serial.next({ scope });
    },
  },
  {
    name: 'lock: withLock',
    call(app) {
      const locks = app.get(RedisLocks);
      return (key) => locks.withLock(key, () => key, { wait: '0s' });
    },
  },
  {
    name: 'ratelimit: consume',
    call(app) {
      const limiter = app.get(RedisRateLimiter);
      return (key) => limiter.consume(key, { limit: 10, window: '1s' });
    },
  },
  {
    name: 'counter: increment',
    sql: true,
    call(app) {
      const views = app.get(RedisCounters).define('views');
      // No store takes new ids as fast as Redis does, so some calls wait for it.
      return (id) => (id % FLUSH_EVERY === 0 ? views.flush() : views.increment(id));
    },
  },
  {
    name: 'cache: get, with a local tier',
    call(app) {
      const cache = app.get(RedisCaches).define('product', { ttl: '1s', local: {}, load: (id) => ({ id }) });
      return (id) => cache.get(id);
    },
  },
  { name: "inventory, durability 'redis': deduct with id", call: deducting('redis') },
  { name: 'inventory, durable: deduct with id', sql: true, call: deducting('store') },
];

function heap(): number {
  gc!();
  return process.memoryUsage().heapUsed;
}

async function span(call: Call, first: number, most: number, millis: number): Promise<Span> {
  const start = performance.now();
  let calls = 0;
  const heapAt = async (share: number): Promise<number> => {
    do {
      const from = first + calls;
      await forEachOf(CALLS_AT_A_TIME, (at) => call(from + at));
      calls += CALLS_AT_A_TIME;
      await nextTurn();
    } while (calls < most * share && performance.now() - start < millis * share);
    return heap();
  };
  const [early, late] = [await heapAt(0.25), await heapAt(1)];
  return { calls, early, late };
}

/** The heap while Redis is up, and then after the stage's private Redis has been shut down. */
export async function heapSpans(
  stage: Stage,
  feature: Feature,
  most: number,
  millis: number,
): Promise<Span[]> {
  const call = await feature.call(await stage.app({ sql: feature.sql }));
  const healthy = await span(call, 0, most, millis);
  const admin = stage.redis();
  const closed = new Promise((resolve) => admin.once('close', resolve));
  admin.shutdown('NOSAVE').catch(() => undefined);
  await closed;
  const refusable: Call = (serial) =>
    call(serial).catch((error: unknown) => {
      if (!(error instanceof RedisToolkitError)) throw error;
    });
  return [healthy, await span(refusable, healthy.calls, most, millis / 4)];
}
