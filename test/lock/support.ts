import { RedisLocks } from 'nestjs-redis-toolkit';
import { laneOf } from '../../src/redis/keys.js';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { createApp, newPrefix } from '../support/app.js';
import { eventually } from '../support/wait.js';

export async function lockApp(options = {}) {
  const prefix = newPrefix();
  const app = await createApp({ prefix, ...options });
  const locks = app.get(RedisLocks);
  return {
    app,
    locks,
    prefix,
    redisKey: (key: string) => app.get(RedisLayer).keys('lock').key(laneOf(key), key),
    queued: (key: string, count: number) =>
      eventually(async () => (await locks.inspect(key)).waiting === count),
    isFree: async (key: string) => (await locks.inspect(key)).holders.length === 0,
  };
}

export const codeOf = (promise: Promise<unknown>) =>
  promise.then(
    () => 'ok',
    (error) => error.code ?? error.message,
  );

export const aborted = (signal: AbortSignal) => eventually(() => signal.aborted);

/** Blocks the event loop. */
export const block = (ms: number) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Counts how many run `inside` at once. */
export function occupancy() {
  const seen = { now: 0, most: 0, inside };
  async function inside(work: () => unknown = () => new Promise((resolve) => setTimeout(resolve, 2))) {
    seen.most = Math.max(seen.most, ++seen.now);
    try {
      await work();
    } finally {
      seen.now--;
    }
  }
  return seen;
}
