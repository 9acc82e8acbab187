import fc from 'fast-check';
import { laneOf } from '../../src/redis/keys.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { lockApp } from './support.js';

const claimOf = (key, number, permits = 1, leaseMs = 600_000) => ({
  id: `nobody.${number}`,
  key,
  lane: laneOf(key),
  terms: { leaseMs, permits },
  waits: true,
});

const step = fc.record({
  action: fc.constantFrom('ask', 'ask', 'end', 'void'),
  number: fc.integer({ min: 1, max: 8 }),
});

it('keeps holders, waiters and barred claims as a model does, in any order of calls', async () => {
  const { app, locks, redisKey } = await lockApp();
  const { scripts } = app.get(locks.constructor);
  const redis = redisClient();
  let runs = 0;
  const permitsOf = (number) => [0, 1, 2][number % 3];

  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), async (steps) => {
    const key = `k${runs++}`;
    let [held, waiting]: number[][] = [[], []];
    const barred = new Set();
    const hasRoom = (permits) =>
      held.length === 0 || (permitsOf(held[0]) === permits && held.length < (permits || Infinity));

    for (const { action, number } of steps) {
      const claim = { ...claimOf(key, number, permitsOf(number)), unsure: action === 'void' };
      const wasHeld = held.includes(number);
      if (action !== 'ask') [held, waiting] = [held, waiting].map((list) => list.filter((n) => n !== number));
      else if (!barred.has(number) && !wasHeld && !waiting.includes(number)) waiting.push(number);
      if (action === 'void') barred.add(number);
      while (waiting.length > 0 && hasRoom(permitsOf(waiting[0]))) held.push(waiting.shift()!);

      if (action === 'ask') {
        const answer = await scripts.acquire(claim);
        const status = typeof answer === 'number' ? 'held' : [answer].flat()[0];
        expect(status).toBe(barred.has(number) ? 'busy' : held.includes(number) ? 'held' : 'waiting');
      } else expect(await scripts.release(claim)).toBe(wasHeld);
      const status = await locks.inspect(key);
      expect([status.holders.length, status.waiting]).toEqual([held.length, waiting.length]);
      expect(await redis.exists(redisKey(key))).toBe(Number(held.length + barred.size > 0));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

it('refuses a try without rewriting a lone holder', async () => {
  const { locks, redisKey } = await lockApp();
  const held = await locks.acquire('k');
  expect(await locks.tryAcquire('k')).toBeNull();
  expect(await redisClient().type(redisKey('k'))).toBe('string');
  await held.release();
});

it('ends a lease without reading the waiters behind the first', async () => {
  const server = await privateRedis();
  const { app, locks } = await lockApp({ redis: server.url });
  const { scripts } = app.get(locks.constructor);
  await scripts.acquire(claimOf('k', 0, 1, 1000));
  await Promise.all(times(200, (at) => scripts.acquire(claimOf('k', at + 1))));
  await eventually(async () => (await locks.inspect('k')).holders.length === 0);
  await server.command('CONFIG', 'RESETSTAT');

  await scripts.acquire(claimOf('k', 1));

  const stats = String(await server.command('INFO', 'commandstats'));
  expect(stats).not.toMatch(/hgetall|hvals|hscan/);
  // On a stalled machine the waiters have lapsed too, and one call drops up to 128.
  expect(Number(/cmdstat_hget:calls=(\d+)/.exec(stats)![1])).toBeLessThan(140);
});
