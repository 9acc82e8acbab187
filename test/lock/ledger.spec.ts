import fc from 'fast-check';
import { laneOf } from '../../src/redis/keys.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { codeOf, lockApp } from './support.js';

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

it('renews a lone holder in place, for that holder only, and never to an earlier end', async () => {
  const { app, locks, redisKey } = await lockApp();
  const { scripts } = app.get(locks.constructor);
  await scripts.acquire(claimOf('k', 1, 1, 60_000));
  const renewals = [
    [1, 600_000],
    [1, 60_000],
    [2, 6_000_000],
  ];
  const held = await Promise.all(renewals.map(([number, ms]) => scripts.renew(claimOf('k', number), ms)));
  expect(held).toEqual([true, true, false]);
  const redis = redisClient();
  expect([await redis.type(redisKey('k')), Math.ceil((await redis.pttl(redisKey('k'))) / 100_000)]).toEqual([
    'string',
    6,
  ]);
});

it('keeps what a batch did to a lock, although entries for a damaged one fail in its midst', async () => {
  const { app, locks, redisKey } = await lockApp();
  const { scripts } = app.get(locks.constructor);
  await Promise.all([1, 2].map((number) => scripts.acquire(claimOf('damaged', number))));
  await redisClient().hdel(redisKey('damaged'), 'nobody.2');
  await redisClient().rpush(redisKey('foreign'), 'x');

  const keys = ['k', 'k', 'damaged', 'k', 'foreign', 'k'];
  const codes = await Promise.all(keys.map((key, at) => codeOf(scripts.acquire(claimOf(key, at + 3, 3)))));

  expect(codes).toEqual(keys.map((key) => (key === 'k' ? 'ok' : 'SCRIPT_FAILED')));
  const { holders, waiting } = await locks.inspect('k');
  expect([new Set(holders.map(({ token }) => token)).size, waiting]).toEqual([3, 1]);
  expect((await locks.inspect('damaged')).holders).toHaveLength(1);
});

it('saves a lock whose 1,000 holders have all lapsed', async () => {
  const { app, locks, redisKey } = await lockApp();
  const { scripts } = app.get(locks.constructor);
  // A barred claim keeps the key alive.
  await scripts.release({ ...claimOf('k', 'barred'), unsure: true });
  await Promise.all(times(1000, (at) => scripts.acquire(claimOf('k', at, 1000, 1000))));
  await eventually(async () => (await locks.inspect('k')).holders.length === 0);
  expect(await scripts.acquire(claimOf('k', 'next'))).toEqual(expect.any(Number));
  expect((await redisClient().hkeys(redisKey('k'))).sort()).toEqual([
    'nobody.barred',
    'nobody.next',
    'summary',
  ]);
});

it('hands no lock over while Redis is too full to record it', async () => {
  const server = await privateRedis();
  const { app, locks } = await lockApp({ redis: server.url, timeout: '500ms' });
  const { scripts } = app.get(locks.constructor);
  await Promise.all([1, 2].map((number) => scripts.acquire(claimOf('k', number))));
  await server.command('CONFIG', 'SET', 'maxmemory', '1');
  await server.command('CONFIG', 'RESETSTAT');
  expect(await codeOf(scripts.release(claimOf('k', 1)))).toBe('REDIS_UNAVAILABLE');
  expect(await server.command('INFO', 'commandstats')).not.toMatch(/publish|hdel/);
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
