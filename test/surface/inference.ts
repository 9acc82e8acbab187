// Never run: surface.spec.ts type-checks it. An expected error that does not occur is an error too.
import {
  onEvent,
  RateLimit,
  RedisToolkitModule,
  type Cache,
  type Duration,
  type HashCache,
  type Inventory,
  type Lock,
  type ParsedSerial,
  type ParsedSnowflake,
  type PricedLine,
  type RedisCaches,
  type RedisLocks,
  type RedisRateLimiter,
  type RedisSerials,
} from 'nestjs-redis-toolkit';
import type { TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import type { EntityManager } from 'typeorm';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** Compiles only if the two types are identical, so `any` does not pass. */
declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...differs: Same<Actual, Expected> extends true ? [] : [never]): void;
};

interface User {
  id: number;
  name: string;
}
declare function findUser(id: number): Promise<User | null>;

export async function cacheIdsAndValues(caches: RedisCaches) {
  const users = caches.define('user', { load: findUser, ttl: '1m' });
  typeOf(users).is<Cache<User, number>>();
  typeOf(await users.get(1)).is<User | null>();
  typeOf(await users.getMany([1])).is<(User | null)[]>();
  // @ts-expect-error The loader takes a number.
  await users.get('1');
  // @ts-expect-error An object is no id.
  caches.define('user', { load: (id: { n: number }) => id.n, ttl: '1m' });

  const loadMany = async (ids: string[]) => new Map(ids.map((id) => [id, new Date()]));
  typeOf(caches.define('date', { loadMany, ttl: '1m' })).is<Cache<Date, string>>();
  caches.define('tagged', { load: findUser, ttl: '1m', tags: (user) => (typeOf(user).is<User>(), []) });

  const profiles = caches.defineHash('profile', { load: findUser, ttl: '1m' });
  typeOf(profiles).is<HashCache<User, number>>();
  typeOf(await profiles.getFields(1, ['name'])).is<Pick<User, 'name'> | null>();
  // @ts-expect-error There is no such field.
  await profiles.getFields(1, ['age']);
  // @ts-expect-error A name is text.
  await profiles.patch(1, { name: 7 });
}

export async function durations(limiter: RedisRateLimiter, locks: RedisLocks) {
  typeOf<Duration[]>(['250ms', '30s', '1.5h', '10 minutes', '1 day']).is<Duration[]>();
  RateLimit(100, 60);
  RateLimit(100, '1m');
  // @ts-expect-error Text needs a unit.
  RateLimit(100, '60');
  // @ts-expect-error Only RateLimit takes a number.
  await limiter.consume('ann', { limit: 1, window: 60 });
  // @ts-expect-error A month or a minute?
  await locks.acquire('key', { lease: '1M' });
  // @ts-expect-error forFeature checks its options too.
  RedisToolkitModule.forFeature({ caches: { user: { load: findUser, ttl: 600 } } });
}

export function serialModes(serials: RedisSerials) {
  typeOf(serials.define('order', { format: '{seq:5}' }).parse('')).is<ParsedSerial>();
  typeOf(serials.define('event', { mode: 'snowflake' }).parse('')).is<ParsedSnowflake>();
  // @ts-expect-error A snowflake has no format.
  serials.define('event', { mode: 'snowflake', format: '{seq:5}' });
}

export async function resultsOfWork(locks: RedisLocks, transactions: TransactionRunner) {
  typeOf(await locks.withLock([1, 2n, 'three'], () => findUser(1))).is<User | null>();
  typeOf(await locks.tryAcquire(1)).is<Lock | null>();
  typeOf(await transactions.run({ lock: 1 }, (_, lock) => lock)).is<Lock>();
  typeOf(await transactions.run((manager) => manager)).is<EntityManager>();
}

export async function stockResults(stock: Inventory) {
  const result = await stock.tryDeduct([{ sku: 1, quantity: 1 }]);
  if (result.ok) typeOf(result.lines).is<PricedLine[]>();
  else typeOf(result.reason).is<'insufficient' | 'unknown-sku' | 'buyer-limit'>();
  // @ts-expect-error A price is an exact decimal, as text.
  await stock.create('kettle', { stock: 1, price: 1.1 });
  // @ts-expect-error A reservation needs an id.
  await stock.reserve([], {});
}

export function events() {
  onEvent('lock-lost', ({ key }) => typeOf(key).is<string>());
  // @ts-expect-error There is no such event.
  onEvent('lock-mislaid', () => undefined);
}
