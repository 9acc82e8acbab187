// The cache's other calls. The libraries add nothing to the commands that these need, so those are the peers.
import { crc32 } from 'node:zlib';
import type { INestApplicationContext } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import type { Redis } from 'ioredis';
import { InvalidateCache, onEvent, RedisCaches, type HashCache, type Id } from 'nestjs-redis-toolkit';
import { DataSource } from 'typeorm';
import { expectEqual, forEachOf, pagesOf, upTo } from '../inputs.js';
import type { Row } from '../row.js';
import { numberOf, product, type Product } from './cache.product.js';

const IDS = 1000;
const TTL_SECONDS = 600;
const PAGE = 50;
const FIELDS = ['price', 'stock'];

type Key = string | number;
/** Resolves to false if the result was wrong. */
type Call = (id: Key, page: Key[]) => Promise<unknown>;

interface Work {
  /** What is cached for each id. Default: a product, as one string. */
  readonly entries?: 'hashes' | 'nulls' | 'tagged';
  readonly sql?: boolean;
  /** The next read must see a change. Other work must never load. */
  readonly writes?: boolean;
  readonly peerName: string;
  ours(cache: HashCache<Product, Key>, app: INestApplicationContext): Call | Promise<Call>;
  peer(redis: Redis, keyOf: (id: Id) => string, app: INestApplicationContext): Call;
}

class Products {
  @InvalidateCache({ name: 'product', key: (id: Key) => id })
  save(id: Key): Promise<Key> {
    return Promise.resolve(id);
  }
}

const deleting = {
  writes: true,
  peerName: 'bare DEL',
  peer: (redis, keyOf) => (id) => redis.del(keyOf(id)),
} satisfies Partial<Work>;

const WORK: Record<string, Work> = {
  'null hit': {
    entries: 'nulls',
    peerName: 'bare GET',
    ours: (cache) => async (id) => (await cache.get(id)) === null,
    peer: (redis, keyOf) => async (id) => JSON.parse((await redis.get(keyOf(id))) ?? '0') === null,
  },
  getFields: {
    entries: 'hashes',
    peerName: 'bare HMGET',
    ours: (cache) => async (id) => (await cache.getFields(id, FIELDS))?.price === '24.90',
    peer: (redis, keyOf) => async (id) => (await redis.hmget(keyOf(id), ...FIELDS))[0] === '24.90',
  },
  patch: {
    entries: 'hashes',
    writes: true,
    peerName: 'bare HSET',
    ours: (cache) => (id) => cache.patch(id, { stock: 1 }),
    peer: (redis, keyOf) => async (id) => (await redis.hset(keyOf(id), 'stock', 1)) === 0,
  },
  invalidate: { ...deleting, ours: (cache) => (id) => cache.invalidate(id) },
  added: { ...deleting, ours: (cache) => (id) => cache.added(id) },
  '@InvalidateCache': {
    ...deleting,
    async ours(_, app) {
      const products = await app.get(ModuleRef).create(Products);
      return (id) => products.save(id);
    },
  },
  [`invalidateMany of ${PAGE}`]: {
    ...deleting,
    ours: (cache) => (_, page) => cache.invalidateMany(page),
    peer: (redis, keyOf) => (_, page) =>
      redis.isCluster ? Promise.all(page.map((id) => redis.del(keyOf(id)))) : redis.del(page.map(keyOf)),
  },
  'invalidate in a transaction': {
    sql: true,
    writes: true,
    peerName: 'DEL after COMMIT',
    ours: (cache, app) => (id) =>
      app.get(DataSource).transaction((tx) => tx.query('SELECT 1').then(() => cache.invalidate(id, { tx }))),
    peer: (redis, keyOf, app) => async (id) => {
      await app.get(DataSource).transaction((tx) => tx.query('SELECT 1'));
      await redis.del(keyOf(id));
    },
  },
  'invalidate, then get': {
    writes: true,
    peerName: 'bare DEL, GET and SET',
    ours: (cache) => async (id) => {
      await cache.invalidate(id);
      return (await cache.get(id))?.id === numberOf(id);
    },
    peer: (redis, keyOf) => async (id) => {
      await redis.del(keyOf(id));
      return (
        (await redis.get(keyOf(id))) ??
        redis.set(keyOf(id), JSON.stringify(product(numberOf(id))), 'EX', TTL_SECONDS)
      );
    },
  },
  invalidateTag: {
    entries: 'tagged',
    writes: true,
    peerName: "bare INCR of the tag's version",
    ours: (cache) => (id) => cache.invalidateTag(id),
    peer: (redis, keyOf) => (id) => redis.incr(keyOf(`tag:${id}`)),
  },
  clear: {
    writes: true,
    peerName: "bare INCR of the cache's version",
    ours: (cache) => () => cache.clear(),
    peer: (redis, keyOf) => () => redis.incr(keyOf('version')),
  },
};

function row([name, work]: [string, Work]): Row {
  const { entries, sql, writes } = work;
  return {
    name: `cache: ${name}`,
    uses: sql ? ['redis', 'keys', 'ids', 'sql'] : ['redis', 'keys', 'ids'],
    async setUp(stage) {
      const app = await stage.app({ sql });
      let [loads, stock] = [0, 0];
      const valueOf = (id: Key): Product | null =>
        entries === 'nulls' ? null : { ...product(numberOf(id)), stock };
      const options = {
        ttl: '10m',
        nullTtl: '10m',
        tags: entries === 'tagged' ? (_: Product, id: Key) => [id] : undefined,
        load(id: Key) {
          loads++;
          return valueOf(id);
        },
      } as const;
      const caches = app.get(RedisCaches);
      const cache =
        entries === 'hashes'
          ? caches.defineHash('product', options)
          : (caches.define('product', options) as HashCache<Product, Key>);

      const ids = upTo(IDS).map((id) => stage.inputs.key(id));
      const [pages, pick] = [pagesOf(ids, PAGE), stage.inputs.picker(IDS)];
      const [keyOf, filler] = [(id: Id): string => `${stage.prefix}:${id}`, stage.redis()];
      await cache.getMany(ids);
      await forEachOf(IDS, (at) => {
        const [key, value] = [keyOf(ids[at]!), valueOf(ids[at]!)];
        return entries === 'hashes' ? filler.hset(key, value!) : filler.set(key, JSON.stringify(value));
      });

      const calling = (call: Call) => (serial: number) =>
        call(ids[pick(serial)]!, pages[pick(serial) % pages.length]!);
      const check = (result: unknown): boolean => result !== false;
      const ours = await work.ours(cache, app);
      const verify = async (): Promise<void> => {
        if (!writes) {
          expectEqual('The number of loads', loads, IDS);
          return;
        }
        await cache.get(ids[0]!);
        stock++;
        await ours(ids[0]!, pages[0]!);
        expectEqual('The value after a write', (await cache.get(ids[0]!))?.stock, stock);
      };
      return {
        ours: stage.loop('toolkit', calling(ours), { check, verify }),
        peers: stage.peers(work.peerName, (peer, redis) =>
          stage.loop(peer, calling(work.peer(redis, keyOf, app)), { check }),
        ),
      };
    },
  };
}

const BLOOM = { ids: 10_000, bits: 95_851, probes: 7, mostLetThrough: 0.03 };

/** The BITFIELD arguments that do one thing to each of an id's bits. */
function probes(id: Key, action: 'GET' | 'SET', ...value: number[]): (string | number)[] {
  const first = crc32(String(id));
  const [step, all] = [Math.imul(first, 0x9e3779b1) >>> 8, [] as (string | number)[]];
  for (let probe = 0; probe < BLOOM.probes; probe++)
    all.push(action, 'u1', (first + probe * step) % BLOOM.bits, ...value);
  return all;
}

const bloomRow: Row = {
  name: 'cache: refused by the Bloom filter',
  uses: ['redis', 'keys'],
  async setUp(stage) {
    const ids = upTo(BLOOM.ids).map((id) => stage.inputs.key(id));
    const missing = (serial: number): Key => stage.inputs.key(BLOOM.ids + serial);
    const built = new Promise((resolve) => stage.onClose(onEvent('cache-filter-built', resolve)));
    const counting = (): { load: () => null; verify: (calls: number) => void } => {
      let loads = 0;
      return {
        load: () => (loads++, null),
        verify(calls) {
          if (loads > 10 + calls * BLOOM.mostLetThrough)
            throw new Error(`${loads} of ${calls} ids were let through`);
        },
      };
    };
    const { load, verify } = counting();
    const bloom = { ids: () => ids, capacity: BLOOM.ids };
    const cache = (await stage.app()).get(RedisCaches).define('product', { ttl: '10m', load, bloom });
    await built;

    const [key, filler] = [`${stage.prefix}:bloom`, stage.redis()];
    const bitfield = (redis: Redis, args: (string | number)[]): Promise<number[]> =>
      redis.bitfield(key, ...(args as ['GET', string, number])) as Promise<number[]>;
    await forEachOf(BLOOM.ids, (at) => bitfield(filler, probes(ids[at]!, 'SET', 1)));
    const check = (value: unknown): boolean => value === null;
    return {
      ours: stage.loop('toolkit', (serial) => cache.get(missing(serial)), { check, verify }),
      peers: stage.peers('bare BITFIELD', (peer, redis) => {
        const theirs = counting();
        const get = async (serial: number): Promise<null> =>
          (await bitfield(redis, probes(missing(serial), 'GET'))).includes(0) ? null : theirs.load();
        return stage.loop(peer, get, { check, verify: theirs.verify });
      }),
    };
  },
};

export const rows: Row[] = [bloomRow, ...Object.entries(WORK).map(row)];
