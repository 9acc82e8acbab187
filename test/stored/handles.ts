// The app that wrote the fixtures. They were made with these names and options, so add to it but change nothing.
import type { INestApplicationContext } from '@nestjs/common';
import {
  RedisCaches,
  RedisCounters,
  RedisInventories,
  RedisLocks,
  RedisRateLimiter,
  RedisSerials,
  type Durability,
  type RateLimitRule,
} from 'nestjs-redis-toolkit';
import { Article, Product } from './tables.js';

export const PREFIX = 'shop';

// What SQL's clock expires must outlast every run of the tests.
export const FOR_GOOD = '99y';

export class User {
  name!: string;
}

export const RICH_VALUE = {
  user: Object.assign(new User(), { name: 'Zoë 李' }),
  date: new Date('2027-01-02T03:04:05.678Z'),
  big: 2n ** 70n,
  bytes: Buffer.from([0, 127, 255]),
  map: new Map([['a', 1]]),
  set: new Set([1, 2]),
  list: ['$not a mark', null, 1.5],
};

export const LARGE_VALUE = 'x'.repeat(17_000);

export const LIMITS = (['fixed-window', 'sliding-window', 'token-bucket'] as const).map(
  (algorithm): RateLimitRule => ({ algorithm, limit: 10, window: '1d' }),
);
export const BLOCKING: RateLimitRule = { bucket: 'login', limit: 1, window: '1m', block: '1d' };

export const kettles = (quantity: number) => [{ sku: 'kettle', quantity }];

/** `load` is the caches' loader, and `ids` lists the ids of the Bloom filter. */
export function defineHandles(app: INestApplicationContext, load: (id: string) => unknown, ids: string[]) {
  const [serials, caches] = [app.get(RedisSerials), app.get(RedisCaches)];
  const holdingData = (durability: Durability) => ({
    orders: serials.define(`order-${durability}`, {
      format: `${durability}-{yyyyMMdd}-{seq:5}`,
      timeZone: 'UTC',
      durability,
    }),
    views: app.get(RedisCounters).define(`views-${durability}`, {
      durability,
      flushEvery: '1h',
      keepEventsFor: FOR_GOOD,
    }),
    stock: app.get(RedisInventories).define(`main-${durability}`, { durability, keepIds: FOR_GOOD }),
  });
  return {
    store: holdingData('store'),
    redis: holdingData('redis'),
    inTables: {
      views: app.get(RedisCounters).define('views-column', {
        column: { entity: Article, property: 'views' },
        flushEvery: '1h',
      }),
      stock: app.get(RedisInventories).define('main-table', {
        table: { entity: Product, sku: 'sku', stock: 'stock', price: 'price' },
        keepIds: FOR_GOOD,
      }),
    },
    tickets: serials.define('ticket', { mode: 'segment', format: 'T-{scope}-{seq:5}' }),
    invoices: serials.define('invoice', { mode: 'gapless', format: 'INV{seq:4}' }),
    events: serials.define('event', { mode: 'snowflake' }),
    locks: app.get(RedisLocks),
    limiter: app.get(RedisRateLimiter),
    values: caches.define('value', { load, ttl: '1d', nullTtl: '1d', types: [User], version: 2 }),
    tagged: caches.define('tagged', { load, ttl: '1d', stale: '1h', tags: (_, id) => [`tag-${id}`] }),
    filtered: caches.define('filtered', { load, ttl: '1d', bloom: { ids: () => ids, capacity: 100 } }),
    profiles: caches.defineHash('profile', {
      load: (id: string) => ({ name: load(id), age: 40 }),
      ttl: '1d',
    }),
  };
}

export type Handles = ReturnType<typeof defineHandles>;
