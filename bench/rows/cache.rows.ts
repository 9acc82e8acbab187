import { ModuleRef } from '@nestjs/core';
import type { Redis } from 'ioredis';
import { Cached, RedisCaches } from 'nestjs-redis-toolkit';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';

const TTL_SECONDS = 60;

interface Product {
  id: number;
}

type Load = (id: number) => Promise<Product>;

/** A library, reduced to the calls that an app would make. */
interface Library {
  readonly name: string;
  readonly get: (id: number) => Promise<Product | null>;
  readonly getMany?: (ids: number[]) => Promise<(Product | null)[]>;
}

interface Work {
  readonly load?: Load;
  /** How many ids the callers go round. With Infinity, every call is a miss. */
  readonly ids?: number;
  /** Ids in one call. */
  readonly page?: number;
  readonly local?: boolean;
  readonly through?: 'define' | 'defineHash' | 'decorator';
}

/** About 200 bytes of JSON. */
const product = (id: number): Product & Record<string, unknown> => ({
  id,
  sku: `SKU-${id}`,
  name: 'Steel travel mug, 450 ml',
  description: 'Keeps drinks hot for six hours or more.',
  price: '24.90',
  stock: 120,
  active: true,
  updatedAt: '2026-03-01T09:30:00.000Z',
});

class ProductEntity {
  id = 0;
}

const small: Load = (id) => Promise.resolve(product(id));
const large: Load = (id) =>
  Promise.resolve({ id, items: Array.from({ length: 500 }, (_, at) => product(at)) });
const entity: Load = (id) =>
  Promise.resolve(Object.assign(new ProductEntity(), product(id), { updatedAt: new Date() }));

async function toolkit(stage: Stage, load: Load, { local, through = 'define' }: Work): Promise<Library> {
  const app = await stage.app();
  const ttl = `${TTL_SECONDS}s` as const;
  if (through !== 'decorator') {
    const [caches, options] = [app.get(RedisCaches), { load, ttl, local: local ? {} : undefined }];
    const cache =
      through === 'define' ? caches.define('product', options) : caches.defineHash('product', options);
    return { name: 'toolkit', get: (id) => cache.get(id), getMany: (ids) => cache.getMany(ids) };
  }
  class Products {
    @Cached({ name: 'product', ttl })
    get(id: number): Promise<Product> {
      return load(id);
    }
  }
  const products = await app.get(ModuleRef).create(Products);
  return { name: 'toolkit', get: (id) => products.get(id) };
}

async function dedupe(load: Load, storage: object, prefix = 'product'): Promise<Load> {
  const { createCache } = await import('async-cache-dedupe');
  const cache = createCache({ ttl: TTL_SECONDS, storage: storage as never }).define(prefix, load);
  return (cache as unknown as Record<string, Load>)[prefix]!;
}

async function cacheManager(stage: Stage, load: Load, inRedis: boolean): Promise<Library> {
  const [{ createCache }, { createKeyv }] = await Promise.all([
    import('cache-manager'),
    import('@keyv/redis'),
  ]);
  const stores = inRedis ? [createKeyv(stage.redisUrl, { namespace: `${stage.prefix}:keyv` })] : undefined;
  const cache = createCache({ stores, ttl: TTL_SECONDS * 1000 });
  stage.onClose(() => cache.disconnect());
  const get: Load = (id) => cache.wrap(String(id), () => load(id));
  const getMany = async (ids: number[]): Promise<Product[]> => {
    const found = await cache.mget<Product>(ids.map(String));
    return found.includes(undefined) ? Promise.all(ids.map(get)) : (found as Product[]);
  };
  return { name: 'cache-manager', get, getMany };
}

async function bento(load: Load, connection?: Redis, prefix?: string): Promise<Load> {
  const { BentoCache, bentostore } = await import('bentocache');
  const { memoryDriver } = await import('bentocache/drivers/memory');
  const { redisDriver } = await import('bentocache/drivers/redis');
  const store = connection
    ? bentostore().useL2Layer(redisDriver({ connection, prefix }))
    : bentostore().useL1Layer(memoryDriver({ maxItems: 10_000, serialize: false }));
  const cache = new BentoCache({ default: 'main', stores: { main: store }, ttl: TTL_SECONDS * 1000 });
  return (id) => cache.getOrSet({ key: String(id), factory: () => load(id) });
}

async function redisPeers(stage: Stage, load: Load): Promise<Library[]> {
  const peers = [await cacheManager(stage, load, true)];
  for (const pipelined of [false, true]) {
    const [suffix, prefix] = [pipelined ? ', auto-pipelined' : '', `${stage.prefix}:${Number(pipelined)}`];
    const storage = { type: 'redis', options: { client: stage.redis(pipelined) } };
    peers.push(
      { name: `async-cache-dedupe${suffix}`, get: await dedupe(load, storage, prefix) },
      { name: `bentocache${suffix}`, get: await bento(load, stage.redis(pipelined), prefix) },
    );
  }
  return peers;
}

async function localPeers(stage: Stage, load: Load): Promise<Library[]> {
  return [
    { name: 'async-cache-dedupe', get: await dedupe(load, { type: 'memory', options: { size: 10_000 } }) },
    await cacheManager(stage, load, false),
    { name: 'bentocache', get: await bento(load) },
  ];
}

/** Fills the library's cache, then checks every result and how often it loaded. */
async function contender(
  stage: Stage,
  library: Library,
  { ids = 1000, page }: Work,
  takeLoads: () => number,
): Promise<Contender> {
  const { name, get, getMany = (all) => Promise.all(all.map((id) => get(id))) } = library;
  if (ids < Infinity) await getMany(Array.from({ length: ids }, (_, id) => id));
  takeLoads();
  let callsBefore = 0;
  const verify = (calls: number): void => {
    const [loads, expected] = [takeLoads(), ids < Infinity ? 0 : calls - callsBefore];
    if (loads !== expected) throw new Error(`${name} loaded ${loads} times, not ${expected}`);
    callsBefore = calls;
  };
  if (!page) {
    return stage.loop(name, (serial) => get(serial % ids), {
      check: (value, serial) => value?.id === serial % ids,
      verify,
    });
  }
  const pages = Array.from({ length: ids / page }, (_, at) =>
    Array.from({ length: page }, (_, id) => at * page + id),
  );
  return stage.loop(name, (serial) => getMany(pages[serial % pages.length]!), {
    check: (values, serial) => pages[serial % pages.length]!.every((id, at) => values[at]?.id === id),
    verify,
  });
}

function row(name: string, work: Work, target?: number): Row {
  return {
    name,
    target,
    async setUp(stage) {
      let loads = 0;
      const load: Load = (id) => {
        loads++;
        return (work.load ?? small)(id);
      };
      const takeLoads = (): number => {
        const taken = loads;
        loads = 0;
        return taken;
      };
      const ours = await contender(stage, await toolkit(stage, load, work), work, takeLoads);
      const peers: Contender[] = [];
      for (const library of await (work.local ? localPeers : redisPeers)(stage, load)) {
        peers.push(await contender(stage, library, work, takeLoads));
      }
      return { ours, peers };
    },
  };
}

export const rows: Row[] = [
  row('cache: hit in Redis, 200 bytes', {}, 3),
  row('cache: hit in process', { local: true }, 3),
  row('cache: miss', { ids: Infinity }),
  row('cache: getMany of 50 hits', { page: 50, ids: 10_000 }),
  row('cache: 100 KB hit', { load: large, ids: 200 }),
  row('cache: entity with a Date, in Redis', { load: entity }),
  row('cache: entity with a Date, in process', { load: entity, local: true }),
  row('cache: @Cached hit', { through: 'decorator' }),
  row('cache: defineHash hit', { through: 'defineHash' }),
];
