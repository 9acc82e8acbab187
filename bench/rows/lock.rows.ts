import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { RedisLocks } from 'nestjs-redis-toolkit';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';
import type { Contest, Rival } from './lock.waiters.js';

const PROCESSES = 2;

/** `withLock` turns on an AsyncLocalStorage, which makes every promise dearer, the peers' too. */
function distinctKeys(name: string, ours: (locks: RedisLocks, key: string) => Promise<number>): Row {
  return {
    name,
    target: 3,
    async setUp(stage) {
      const { Mutex } = await import('redis-semaphore');
      const { Redlock } = await import('@sesamecare-oss/redlock');
      const locks = (await stage.app()).get(RedisLocks);
      const verify = async (calls: number): Promise<void> => {
        const { holders } = await locks.inspect(`order:${calls - 1}`);
        if (holders.length > 0) throw new Error('a lock was not released');
      };
      return {
        ours: stage.loop('toolkit', (serial) => ours(locks, `order:${serial}`), {
          check: (token) => token > 0,
          verify,
        }),
        peers: [
          ...stage.peers('redis-semaphore', (peer, redis, prefix) => {
            const cycle = async (serial: number): Promise<void> => {
              const mutex = new Mutex(redis, `${prefix}:order:${serial}`);
              await mutex.acquire();
              await mutex.release();
            };
            return stage.loop(peer, cycle, {});
          }),
          ...stage.peers('@sesamecare-oss/redlock', (peer, redis, prefix) => {
            const redlock = new Redlock([redis]);
            const cycle = async (serial: number): Promise<void> => {
              await (await redlock.acquire([`${prefix}:order:${serial}`], 30_000)).release();
            };
            return stage.loop(peer, cycle, {});
          }),
        ],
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
      const order: Contest = { rival, total, waiters: stage.callers / PROCESSES, ms: stage.roundMs };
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
  distinctKeys('lock: acquire and release, distinct keys', async (locks, key) => {
    const lock = await locks.acquire(key);
    await lock.release();
    return lock.token;
  }),
  distinctKeys('lock: withLock, distinct keys', (locks, key) => locks.withLock(key, ({ token }) => token)),
  {
    name: 'lock: one key, 2 processes, p99 wait',
    target: 10,
    callers: 32,
    unit: 'ms',
    async setUp(stage) {
      const contender = await contest(stage);
      return {
        ours: contender('toolkit'),
        peers: [contender('redis-semaphore'), contender('redis-semaphore, auto-pipelined')],
      };
    },
  },
];
