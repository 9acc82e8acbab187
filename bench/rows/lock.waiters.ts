// One process of the contended row in lock.rows.ts. It answers each contest with how long every turn waited.
import { RedisLocks } from 'nestjs-redis-toolkit';
import { Mutex } from 'redis-semaphore';
import type { Redis } from 'ioredis';
import { Stage } from '../stage.js';

export type Rival = 'toolkit' | 'redis-semaphore' | 'redis-semaphore, auto-pipelined';

export interface Contest {
  readonly rival: Rival;
  /** The key of the value that every turn adds to. */
  readonly total: string;
  readonly waiters: number;
  readonly ms: number;
}

type Guard = (work: () => Promise<void>) => Promise<void>;

async function serve(prefix: string): Promise<void> {
  const stage = Object.assign(new Stage(0, 0), { prefix });
  const locks = (await stage.app()).get(RedisLocks);
  const data = stage.redis();
  const mutexOn =
    (redis: Redis): Guard =>
    async (work) => {
      const mutex = new Mutex(redis, `${prefix}:hot`);
      await mutex.acquire();
      await work();
      await mutex.release();
    };
  const guards: Record<Rival, Guard> = {
    toolkit: (work) => locks.withLock('hot', work),
    'redis-semaphore': mutexOn(stage.redis()),
    'redis-semaphore, auto-pipelined': mutexOn(stage.redis(true)),
  };

  const compete = async ({ rival, total, waiters, ms }: Contest): Promise<void> => {
    const until = performance.now() + ms;
    const waits: number[] = [];
    const waiter = async (): Promise<void> => {
      for (let asked = performance.now(); asked < until; asked = performance.now()) {
        await guards[rival](async () => {
          waits.push(performance.now() - asked);
          await data.set(total, Number(await data.get(total)) + 1, 'KEEPTTL');
        });
      }
    };
    await Promise.all(Array.from({ length: waiters }, waiter));
    process.send!(waits);
  };
  process.on('message', (contest: Contest) => void compete(contest));
  process.on('disconnect', () => process.exit());
  process.send!('ready');
}

void serve(process.argv[2]!);
