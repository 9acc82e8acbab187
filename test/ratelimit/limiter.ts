import { RedisRateLimiter } from 'nestjs-redis-toolkit';
import { laneOf } from '../../src/redis/keys.js';
import { createApp, newPrefix } from '../support/app.js';
import { eventually, recordEvents, times } from '../support/wait.js';

export const ALGORITHMS = ['fixed-window', 'sliding-window', 'token-bucket'] as const;

export async function createLimiter(options: Parameters<typeof createApp>[0] = {}) {
  const prefix = options.prefix ?? newPrefix();
  const app = await createApp({ ...options, prefix });
  return { app, prefix, limiter: app.get(RedisRateLimiter) };
}

export const admitted = async (calls: Promise<{ allowed: boolean }>[]) =>
  (await Promise.all(calls)).filter(({ allowed }) => allowed).length;

/** A key in another lane than `key`. */
export const farFrom = (key: string) =>
  times(9, (at) => `far-${at}`).find((far) => laneOf(far) !== laneOf(key))!;

/** Repeats a call until this process refuses it without asking Redis. */
export async function untilRemembered(call: () => Promise<unknown>) {
  const refusals = recordEvents('ratelimit-refused');
  await eventually(async () => {
    await call();
    await call();
    return refusals.at(-1)?.source === 'memory';
  });
}
