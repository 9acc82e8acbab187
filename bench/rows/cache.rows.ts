import { ModuleRef } from '@nestjs/core';
import type { Redis } from 'ioredis';
import { Cached, RedisCaches } from 'nestjs-redis-toolkit';
import { expectEqual, forEachOf, pagesOf, upTo } from '../inputs.js';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';
import { numberOf, product, type Product } from './cache.product.js';

const TTL_SECONDS = 600;
const MILLION = 1_000_000;
const FILL_PAGE = 100;

type Key = string | number;
type Load = (key: Key) => Promise<Product>;
type Make = (id: number) => Product;

/** A library, reduced to the calls that an app would make. */
interface Library {
  readonly name: string;
  /** Another contender has filled its entries. */
  readonly filled?: boolean;
  readonly get: (id: Key) => Promise<Product | null>;
  readonly getMany?: (ids: Key[]) => Promise<(Product | null)[]>;
}

interface Work {
  readonly make?: Make;
  /** How many ids the callers go round. With Infinity, every call is a miss. */
  readonly ids?: number;
  /** Ids in one call. */
  readonly page?: number;
  readonly local?: boolean;
  readonly through?: 'define' | 'defineHash' | 'decorator';
}

class ProductEntity {
  id = 0;
}

const large: Make = (id) => ({ id, items: Array.from({ length: 500 }, (_, at) => product(at)) });
const entity: Make = (id) => Object.assign(new ProductEntity(), product(id), { updatedAt: new Date() });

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
    get(id: Key): Promise<Product> {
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
  const [{ createCache }, { createCluster, createKeyv }] = await Promise.all([
    import('cache-manager'),
    import('@keyv/redis'),
  ]);
  const redis = stage.onCluster
    ? await createCluster({ rootNodes: stage.venue.nodes.map((url) => ({ url })) }).connect()
    : stage.redisUrl;
  const stores = inRedis ? [createKeyv(redis as string, { namespace: `${stage.prefix}:keyv` })] : undefined;
  const cache = createCache({ stores, ttl: TTL_SECONDS * 1000 });
  stage.onClose(() => cache.disconnect());
  const get: Load = (id) => cache.wrap(String(id), () => load(id));
  const getMany = async (ids: Key[]): Promise<Product[]> => {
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

/** A library's two clients share its entries, so that they are filled once. */
async function redisPeers(stage: Stage, load: Load, { ids = 0 }: Work): Promise<Library[]> {
  // Filling takes too long to do for the libraries that are slower with a thousand keys.
  const onlyFastest = ids === MILLION;
  const peers = onlyFastest ? [] : [await cacheManager(stage, load, true)];
  for (const pipelined of [true, false]) {
    const suffix = pipelined ? ', auto-pipelined' : '';
    const prefix = `${stage.prefix}:${ids === Infinity ? Number(pipelined) : 0}`;
    const storage = { type: 'redis', options: { client: stage.redis(pipelined) } };
    const filled = !pipelined;
    peers.push({ name: `async-cache-dedupe${suffix}`, filled, get: await dedupe(load, storage, prefix) });
    if (onlyFastest) continue;
    peers.push({
      name: `bentocache${suffix}`,
      filled,
      get: await bento(load, stage.redis(pipelined), prefix),
    });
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
  const keys = ids < Infinity ? upTo(ids).map((id) => stage.inputs.key(id)) : [];
  if (!library.filled) {
    const fills = pagesOf(keys, FILL_PAGE);
    await forEachOf(fills.length, (at) => getMany(fills[at]!), 4);
  }
  takeLoads();
  let callsBefore = 0;
  const verify = (calls: number): void => {
    expectEqual(`The number of loads by ${name}`, takeLoads(), ids < Infinity ? 0 : calls - callsBefore);
    callsBefore = calls;
  };
  const pick = stage.inputs.picker(ids / (page ?? 1));
  if (!page) {
    return stage.loop(name, (serial) => get(keys[pick(serial)] ?? stage.inputs.key(serial)), {
      check: (value, serial) => value?.id === pick(serial),
      verify,
    });
  }
  const pages = pagesOf(keys, page);
  return stage.loop(name, (serial) => getMany(pages[pick(serial)]!), {
    check: (values, serial) =>
      values.length === page && values.every((value, at) => value?.id === pick(serial) * page + at),
    verify,
  });
}

function row(name: string, work: Work, target?: number): Row {
  return {
    name,
    target,
    uses: work.local ? ['keys', 'ids'] : ['redis', 'keys', 'ids'],
    async setUp(stage) {
      let loads = 0;
      const load: Load = (id) => {
        loads++;
        return Promise.resolve((work.make ?? product)(numberOf(id)));
      };
      const takeLoads = (): number => {
        const taken = loads;
        loads = 0;
        return taken;
      };
      const ours = await contender(stage, await toolkit(stage, load, work), work, takeLoads);
      const peers: Contender[] = [];
      for (const library of await (work.local ? localPeers : redisPeers)(stage, load, work)) {
        peers.push(await contender(stage, library, work, takeLoads));
      }
      return { ours, peers };
    },
  };
}

export const rows: Row[] = [
  row('cache: hit in Redis, 200 bytes', {}, 3),
  row('cache: hit in process', { local: true }, 3),
  row('cache: hit in Redis, a million keys', { ids: MILLION }),
  row('cache: miss', { ids: Infinity }),
  row('cache: getMany of 50 hits', { page: 50, ids: 10_000 }),
  row('cache: 100 KB hit', { make: large, ids: 200 }),
  row('cache: entity with a Date, in Redis', { make: entity }),
  row('cache: entity with a Date, in process', { make: entity, local: true }),
  row('cache: @Cached hit', { through: 'decorator' }),
  row('cache: defineHash hit', { through: 'defineHash' }),
];
