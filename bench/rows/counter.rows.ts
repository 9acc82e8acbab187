import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { RedisCounters, type Counter, type Durability, type Id } from 'nestjs-redis-toolkit';
import { DataSource, type EntityManager } from 'typeorm';
import { expectEqual, forEachOf, pagesOf, sumOf, upTo } from '../inputs.js';
import { peerScript } from '../peer-script.js';
import type { Contender, Row } from '../row.js';
import type { Use } from '../settings.js';
import type { Stage } from '../stage.js';

/** After each round, the totals of up to this many ids are checked. */
const CHECKED_IDS = 1000;
const READ_IDS = 1000;
const TOP = 10;

const COUNT_VISITOR = `
if not redis.call('SET', KEYS[2], 1, 'NX', 'EX', 3600) then return 0 end
return redis.call('INCR', KEYS[1])`;

interface Scene {
  readonly views: Counter;
  /** Absent with durability 'redis'. */
  readonly sql?: DataSource;
  readonly ids: Id[];
  readonly idOf: (serial: number) => Id;
  /** Checks, after a round, that each call added 1. */
  readonly counted: (read: (ids: Id[]) => Promise<unknown[]>) => (calls: number) => Promise<void>;
}

async function sceneOf(stage: Stage, count: number, durability: Durability = 'store'): Promise<Scene> {
  const app = await stage.app({ sql: durability === 'store' });
  const [ids, pick] = [upTo(count).map((id) => stage.inputs.key(id)), stage.inputs.picker(count)];
  return {
    views: app.get(RedisCounters).define('views', { durability }),
    sql: durability === 'store' ? app.get(DataSource) : undefined,
    ids,
    idOf: (serial) => ids[pick(serial)]!,
    counted: (read) => async (calls) => {
      let expected = 0;
      for (let serial = 0; serial < calls; serial++) if (pick(serial) < CHECKED_IDS) expected++;
      expectEqual('The sum of the totals', sumOf(await read(ids.slice(0, CHECKED_IDS))), expected);
    },
  };
}

const usesOf = (ids: number, ...servers: Use[]): Use[] => [
  ...servers,
  'keys',
  ...(ids > 1 ? ['ids' as const] : []),
];

interface Increments {
  readonly ids: number;
  readonly target?: number;
  readonly durability?: Durability;
  readonly visitors?: boolean;
}

function incrementRow(name: string, { ids, target, durability, visitors }: Increments): Row {
  return {
    name: `counter increment, ${name}`,
    target,
    uses: usesOf(ids, 'redis'),
    async setUp(stage) {
      const { views, idOf, counted } = await sceneOf(stage, ids, durability);
      const ours = stage.loop(
        'toolkit',
        visitors
          ? (serial) => views.increment(idOf(serial), { visitor: serial })
          : (serial) => views.increment(idOf(serial)),
        { verify: counted((some) => views.getMany(some)) },
      );
      const peers = stage.peers(visitors ? 'SET NX + INCR script' : 'bare INCR', (peer, redis, prefix) => {
        const keyOf = (id: Id): string => (visitors ? `${prefix}:{${id}}` : `${prefix}:${id}`);
        const countVisitor = peerScript(redis, 'countVisitor', 2, COUNT_VISITOR);
        const call = (serial: number): Promise<number> => {
          const key = keyOf(idOf(serial));
          return visitors ? countVisitor(key, `${key}:${serial}`) : redis.incr(key);
        };
        return stage.loop(peer, call, { verify: counted((some) => stage.getMany(redis, some.map(keyOf))) });
      });
      return { ours, peers };
    },
  };
}

function recordRow(row: Omit<Row, 'setUp'>, ids: number, inTransaction = false): Row {
  return {
    ...row,
    uses: usesOf(ids, 'sql'),
    async setUp(stage) {
      const { views, idOf, counted, sql } = (await sceneOf(stage, ids)) as Required<Scene>;
      await sql.query(
        'CREATE TABLE view_events (event_id varchar(36) PRIMARY KEY, id varchar(255) NOT NULL)',
      );
      const insert =
        stage.database === 'postgres'
          ? 'INSERT INTO view_events VALUES ($1, $2) ON CONFLICT DO NOTHING'
          : 'INSERT IGNORE INTO view_events VALUES (?, ?)';
      const calling =
        <Result>(work: (id: Id, tx?: EntityManager) => Promise<Result>) =>
        (serial: number): Promise<Result> =>
          inTransaction ? sql.transaction((tx) => work(idOf(serial), tx)) : work(idOf(serial));
      const ours = stage.loop(
        'toolkit',
        calling((id, tx) => views.record({ id, eventId: randomUUID() }, tx && { tx })),
        { check: (isNew) => isNew, verify: counted((some) => views.getMany(some)) },
      );
      const peer = stage.loop(
        'one INSERT per event',
        calling((id, tx = sql.manager) => tx.query(insert, [randomUUID(), id])),
        {
          async verify(calls) {
            const [{ events }] = await sql.query<[{ events: string }]>(
              'SELECT count(*) AS events FROM view_events',
            );
            expectEqual('The number of rows', Number(events), calls);
          },
        },
      );
      return { ours, peers: [peer] };
    },
  };
}

/** The reads of a counter, as the sum of the totals that they find. */
interface Reads {
  get(id: Id): Promise<number>;
  getMany(ids: Id[]): Promise<number>;
  top(): Promise<number>;
}

function sortedSet(redis: Redis, key: string): Reads {
  return {
    get: async (id) => Number(await redis.zscore(key, String(id))),
    getMany: async (ids) => sumOf(await redis.zmscore(key, ids.map(String))),
    top: async () =>
      sumOf((await redis.zrevrange(key, 0, TOP - 1, 'WITHSCORES')).flat().filter((_, at) => at % 2)),
  };
}

/** Totals in a table, plus what waits in Redis to be flushed to it. */
function tableAndPending(stage: Stage, sql: DataSource, redis: Redis): Reads {
  const select = async (rest: string, ids: Id[] = []): Promise<number> => {
    const found = await sql.query<{ total: string }[]>(
      `SELECT id, total FROM totals ${rest}`,
      ids.map(String),
    );
    return sumOf(found.map(({ total }) => total));
  };
  const getMany = async (ids: Id[]): Promise<number> => {
    const [flushed, pending] = await Promise.all([
      select(stage.sql(`WHERE id IN (${ids.map(() => '?').join()})`), ids),
      redis.hmget(`${stage.prefix}:pending`, ...ids.map(String)),
    ]);
    return flushed + sumOf(pending);
  };
  return { get: (id) => getMany([id]), getMany, top: () => select(`ORDER BY total DESC LIMIT ${TOP}`) };
}

function readRow(durability: Durability, method: keyof Reads, size: number): Row {
  const isStored = durability === 'store';
  return {
    name: `counter ${method}${size > 1 ? ` of ${size}` : ''}${isStored ? '' : ", durability 'redis'"}`,
    uses: usesOf(method === 'top' ? 1 : READ_IDS, 'redis', ...(isStored ? ['sql' as const] : [])),
    async setUp(stage) {
      const { views, ids, sql } = await sceneOf(stage, READ_IDS, durability);
      const [ranking, total] = [`${stage.prefix}:ranking`, 7];
      await forEachOf(READ_IDS, (at) => views.increment(ids[at]!, total));
      await views.flush();
      await stage.redis().zadd(ranking, ...ids.flatMap((id) => [total, String(id)]));
      await sql?.query('CREATE TABLE totals (id varchar(255) PRIMARY KEY, total bigint NOT NULL)');
      await sql?.query('CREATE INDEX by_total ON totals (total)');
      await sql?.query(stage.sql(`INSERT INTO totals VALUES ${ids.map(() => `(?, ${total})`).join()}`), ids);

      const pages = pagesOf(ids, size);
      const pick = stage.inputs.picker(pages.length);
      const loop = (name: string, reads: Reads): Contender => {
        const read = (page: Id[]): Promise<number> =>
          method === 'get' ? reads.get(page[0]!) : reads[method](page);
        return stage.loop(name, (serial) => read(pages[pick(serial)]!), {
          check: (sum) => sum === size * total,
        });
      };
      const peerName = !sql ? 'bare sorted set' : method === 'top' ? 'SELECT' : 'SELECT + HMGET';
      return {
        ours: loop('toolkit', {
          get: (id) => views.get(id),
          getMany: async (some) => sumOf(await views.getMany(some)),
          top: async () => sumOf((await views.top(TOP)).map((entry) => entry.total)),
        }),
        peers: stage.peers(peerName, (name, redis) =>
          loop(name, sql ? tableAndPending(stage, sql, redis) : sortedSet(redis, ranking)),
        ),
      };
    },
  };
}

export const rows: Row[] = [
  incrementRow('one hot id', { ids: 1, target: 3 }),
  incrementRow('10,000 ids', { ids: 10_000, target: 2.5 }),
  incrementRow('a million ids', { ids: 1_000_000 }),
  incrementRow('once for each visitor', { ids: 10_000, visitors: true }),
  incrementRow("durability 'redis', 10,000 ids", { ids: 10_000, durability: 'redis' }),
  recordRow({ name: 'counter record, one hot id', target: 10 }, 1),
  recordRow({ name: 'counter record, 10,000 ids', target: 10 }, 10_000),
  recordRow({ name: 'counter record, one hot id, 1,000 callers', target: 10, callers: 1000 }, 1),
  recordRow({ name: 'counter record, in transactions' }, 10_000, true),
  ...(['store', 'redis'] as const).flatMap((durability) => [
    readRow(durability, 'get', 1),
    readRow(durability, 'getMany', 50),
    readRow(durability, 'top', TOP),
  ]),
];
