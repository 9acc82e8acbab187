import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { INestApplicationContext } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import type { Redis } from 'ioredis';
import { RedisLocks, WithLock, type Lock } from 'nestjs-redis-toolkit';
import { TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { DataSource, type EntityManager } from 'typeorm';
import { expectEqual, forEachOf, upTo } from '../inputs.js';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';
import type { Contest, Rival } from './lock.waiters.js';

const PROCESSES = 2;
const LEASE_MS = 30_000;
const HELD_KEYS = 100;
const PERMITS = 1000;

/** Resolves to a truthy value if it had the lock. */
type Turn = (key: string) => Promise<unknown>;
type Peer = (redis: Redis, app: INestApplicationContext) => Turn;

interface Cycle {
  readonly target?: number;
  readonly sql?: boolean;
  /** All callers take one key. Otherwise each call has a new one. */
  readonly oneKey?: boolean;
  /** Default: redis-semaphore's Mutex, and Redlock. */
  readonly peers?: (keyof Awaited<ReturnType<typeof loadPeers>>)[];
  ours(locks: RedisLocks, app: INestApplicationContext): Turn | Promise<Turn>;
}

const threeOf = (key: string): string[] => [`${key}:a`, `${key}:b`, `${key}:c`];
const query = (tx: EntityManager): Promise<unknown> => tx.query('SELECT 1');

async function released(taking: Promise<Lock | null>): Promise<number | undefined> {
  const lock = await taking;
  await lock?.release();
  return lock?.token;
}

async function loadPeers(): Promise<
  Record<
    | 'redis-semaphore'
    | '@sesamecare-oss/redlock'
    | 'Redlock on three keys'
    | "redis-semaphore's Semaphore"
    | 'redis-semaphore around the transaction',
    Peer
  >
> {
  const { Mutex, Semaphore } = await import('redis-semaphore');
  const { Redlock } = await import('@sesamecare-oss/redlock');
  const hold = async (
    mutex: Pick<InstanceType<typeof Mutex>, 'acquire' | 'release'>,
    work?: () => Promise<unknown>,
  ): Promise<boolean> => {
    await mutex.acquire();
    if (work) await work();
    await mutex.release();
    return true;
  };
  const redlockOn =
    (keysOf: (key: string) => string[]): Peer =>
    (redis) => {
      const redlock = new Redlock([redis]);
      return async (key) => (await redlock.acquire(keysOf(key), LEASE_MS)).release();
    };
  return {
    'redis-semaphore': (redis) => (key) => hold(new Mutex(redis, key)),
    '@sesamecare-oss/redlock': redlockOn((key) => [key]),
    'Redlock on three keys': redlockOn((key) => threeOf(`{${key}}`)),
    "redis-semaphore's Semaphore": (redis) => (key) => hold(new Semaphore(redis, key, PERMITS)),
    'redis-semaphore around the transaction'(redis, app) {
      const sql = app.get(DataSource);
      return (key) => hold(new Mutex(redis, key), () => sql.transaction(query));
    },
  };
}

/** `withLock` turns on an AsyncLocalStorage, which makes every promise dearer, the peers' too. */
function cycleRow([name, cycle]: [string, Cycle]): Row {
  const { target, sql, oneKey, peers = ['redis-semaphore', '@sesamecare-oss/redlock'] } = cycle;
  return {
    name: `lock: ${name}`,
    target,
    uses: sql ? ['redis', 'keys', 'sql'] : ['redis', 'keys'],
    async setUp(stage) {
      const [app, libraries] = [await stage.app({ sql }), await loadPeers()];
      const locks = app.get(RedisLocks);
      const turn = await cycle.ours(locks, app);
      const keyOf = (serial: number): string => stage.inputs.key(`order:${oneKey ? 0 : serial}`);
      return {
        ours: stage.loop('toolkit', (serial) => turn(keyOf(serial)), {
          check: Boolean,
          verify: async (calls) =>
            expectEqual('The number of holders', (await locks.inspect(keyOf(calls - 1))).holders.length, 0),
        }),
        peers: peers.flatMap((library) =>
          stage.peers(library, (peer, redis, prefix) => {
            const theirs = libraries[library](redis, app);
            return stage.loop(peer, (serial) => theirs(`${prefix}:${keyOf(serial)}`), { check: Boolean });
          }),
        ),
      };
    },
  };
}

class Orders {
  @WithLock((key: string) => key)
  pay(key: string): Promise<string> {
    return Promise.resolve(key);
  }
}

const CYCLES: Record<string, Cycle> = {
  'acquire and release, distinct keys': { target: 3, ours: (locks) => (key) => released(locks.acquire(key)) },
  'withLock, distinct keys': {
    target: 3,
    ours: (locks) => (key) => locks.withLock(key, ({ token }) => token),
  },
  'tryAcquire, free': { ours: (locks) => (key) => released(locks.tryAcquire(key)) },
  '@WithLock': {
    async ours(_, app) {
      const orders = await app.get(ModuleRef).create(Orders);
      return (key) => orders.pay(key);
    },
  },
  'three keys': {
    peers: ['Redlock on three keys'],
    ours: (locks) => (key) => released(locks.acquire(threeOf(key))),
  },
  'shared, one key': {
    oneKey: true,
    peers: ["redis-semaphore's Semaphore"],
    ours: (locks) => (key) => released(locks.acquire(key, { shared: true })),
  },
  'permits, one key': {
    oneKey: true,
    peers: ["redis-semaphore's Semaphore"],
    ours: (locks) => (key) => released(locks.acquire(key, { permits: PERMITS })),
  },
  'tied to a transaction': {
    sql: true,
    peers: ['redis-semaphore around the transaction'],
    ours(locks, app) {
      const sql = app.get(DataSource);
      return (key) => sql.transaction((tx) => locks.withLock(key, () => query(tx), { tx }));
    },
  },
  TransactionRunner: {
    sql: true,
    peers: ['redis-semaphore around the transaction'],
    ours(_, app) {
      const transactions = app.get(TransactionRunner);
      return (key) => transactions.run({ lock: key }, query);
    },
  },
};

/** Calls on keys that someone else holds. Each side resolves to whether it found the key held. */
function heldRow(
  name: string,
  ours: (locks: RedisLocks, key: string) => Promise<boolean>,
  peerName: string,
  theirs: (redis: Redis, key: string) => Promise<boolean>,
): Row {
  return {
    name,
    uses: ['redis', 'keys', 'ids'],
    async setUp(stage) {
      const [locks, holder] = [(await stage.app()).get(RedisLocks), stage.redis()];
      const keys = upTo(HELD_KEYS).map((at) => stage.inputs.key(`order:${at}`));
      await forEachOf(HELD_KEYS, async (at) => {
        const lock = await locks.acquire(keys[at]!);
        stage.onClose(() => lock.release());
        await holder.set(keys[at]!, 'holder');
      });
      const pick = stage.inputs.picker(HELD_KEYS);
      const loop = (contender: string, call: Turn): Contender =>
        stage.loop(contender, (serial) => call(keys[pick(serial)]!), { check: Boolean });
      return {
        ours: loop('toolkit', (key) => ours(locks, key)),
        peers: stage.peers(peerName, (peer, redis) => loop(peer, (key) => theirs(redis, key))),
      };
    },
  };
}

/** Greedy waiters in several processes add to one value by read-then-write, under one lock. */
async function contest(stage: Stage): Promise<(rival: Rival) => Contender> {
  const redis = stage.redis();
  const children = Array.from({ length: PROCESSES }, () =>
    fork(join(__dirname, 'lock.waiters.ts'), [stage.prefix]),
  );
  stage.onClose(() => children.forEach((child) => child.kill()));
  const answers = <Answer>(): Promise<Answer[]> =>
    Promise.all(children.map(async (child) => (await once(child, 'message'))[0] as Answer));
  await answers();

  return (rival) => ({
    name: rival,
    async measure() {
      const total = `${stage.prefix}:total`;
      await redis.set(total, 0, 'EX', 600);
      const start = performance.now();
      const order: Contest = {
        rival,
        total,
        waiters: Math.ceil(stage.callers / PROCESSES),
        ms: stage.roundMs,
      };
      for (const child of children) child.send(order);
      const waits = (await answers<number[]>()).flat().sort((a, b) => a - b);
      const seconds = (performance.now() - start) / 1000;
      if (Number(await redis.get(total)) !== waits.length) throw new Error(`${rival} lost an update`);
      return {
        value: waits[Math.floor(waits.length * 0.99)]!,
        extras: { 'longest ms': waits.at(-1)!, 'turns/s': waits.length / seconds },
      };
    },
  });
}

export const rows: Row[] = [
  ...Object.entries(CYCLES).map(cycleRow),
  // redis-semaphore sleeps after a failed attempt, even its last, so the command that it sends is the fairer peer.
  heldRow(
    'lock: tryAcquire, busy',
    async (locks, key) => (await locks.tryAcquire(key)) === null,
    'bare SET NX',
    async (redis, key) => (await redis.set(key, 'rival', 'PX', LEASE_MS, 'NX')) === null,
  ),
  heldRow(
    'lock: inspect',
    async (locks, key) => (await locks.inspect(key)).holders.length === 1,
    'bare GET',
    async (redis, key) => (await redis.get(key)) === 'holder',
  ),
  {
    name: 'lock: one key, 2 processes, p99 wait',
    target: 10,
    callers: 32,
    unit: 'ms',
    uses: ['redis'],
    async setUp(stage) {
      const contender = await contest(stage);
      return {
        ours: contender('toolkit'),
        peers: [contender('redis-semaphore'), contender('redis-semaphore, auto-pipelined')],
      };
    },
  },
];
