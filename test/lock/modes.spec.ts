import fc from 'fast-check';
import { redisClient } from '../support/servers.js';
import { eventually, gate, times } from '../support/wait.js';
import { aborted, codeOf, lockApp, occupancy } from './support.js';

it('serves waiters first come, first served, and lets nobody jump the queue', async () => {
  const { locks, prefix, queued } = await lockApp();
  const other = await lockApp({ prefix });
  const first = await locks.acquire('k');
  const order: number[] = [];
  const waiters: unknown[] = [];
  for (let at = 0; at < 8; at++) {
    waiters.push((at % 3 ? locks : other.locks).withLock('k', () => order.push(at)));
    await queued('k', at + 1);
  }
  const [, jumper] = await Promise.all([first.release(), locks.tryAcquire('k'), ...waiters]);
  expect([order, jumper]).toEqual([times(8, (at) => at), null]);
});

it('gives 64 greedy waiters equal turns', async () => {
  const { locks, queued } = await lockApp();
  const start = await locks.acquire('k');
  let total = 0;
  const turns = Promise.all(
    times(64, async () => {
      let mine = 0;
      while (total < 640) await locks.withLock('k', () => (mine++, total++), { wait: '1m' });
      return mine;
    }),
  );
  await queued('k', 64);
  await start.release();
  expect(Math.max(...(await turns)) - Math.min(...(await turns))).toBeLessThanOrEqual(1);
});

it('lets readers in together, but not past a waiting writer', async () => {
  const { locks, queued } = await lockApp();
  const readers = await Promise.all(times(3, () => locks.acquire('k', { shared: true })));
  const log: string[] = [];
  const writer = locks.withLock('k', () => log.push('write'));
  await queued('k', 1);
  const seen = occupancy();
  const read = () => seen.inside(() => eventually(() => seen.most === 300)).then(() => log.push('read'));
  const later = times(300, () => locks.withLock('k', read, { shared: true, wait: '30s' }));
  await queued('k', 301);
  expect((await locks.inspect('k')).holders.map(({ mode }) => mode)).toEqual(times(3, () => 'shared'));
  await Promise.all([...readers.map((lock) => lock.release()), writer, ...later]);
  expect(log).toEqual(['write', ...times(300, () => 'read')]);
});

it('fills the permits of a semaphore and never exceeds them', async () => {
  const { locks } = await lockApp();
  const seen = occupancy();
  const work = () => seen.inside(() => eventually(() => seen.most >= 3));
  await Promise.all(times(20, () => locks.withLock('k', work, { permits: 3 })));
  expect(seen.most).toBe(3);
});

it('frees the permit of a holder whose lease ends while the others stay', async () => {
  const { locks } = await lockApp();
  await using stays = await locks.acquire('k', { permits: 2 });
  const lapses = await locks.acquire('k', { permits: 2, lease: '300ms', watchdog: false });
  await using next = await locks.acquire('k', { permits: 2 });
  await aborted(lapses.signal);
  expect(await codeOf(lapses.release())).toBe('LOCK_LOST');
  expect((await locks.inspect('k')).holders.map(({ token }) => token)).toEqual([stays.token, next.token]);
});

it('finishes both [a, b] and [b, a]', async () => {
  const { locks } = await lockApp();
  const seen = occupancy();
  await Promise.all(
    times(20, (at) => locks.withLock(at % 2 ? ['a', 'b'] : ['b', 'a', 'b'], () => seen.inside())),
  );
  expect(seen.most).toBe(1);
});

it('takes all keys or none, and has a token for each', async () => {
  const { locks, isFree } = await lockApp();
  const keys = ['d', 'a', 'c', 'b'];
  const blocker = await locks.acquire('c');
  expect(await locks.tryAcquire(keys)).toBeNull();
  expect(await Promise.all(keys.map(isFree))).toEqual([true, true, false, true]);
  await blocker.release();
  await using lock = await locks.acquire(keys);
  for (const key of keys) expect((await locks.inspect(key)).holders[0]!.token).toBe(lock.tokenOf(key));
  expect(lock.token).toBe(lock.tokenOf('d'));
});

it('keeps every mode exact under any mix of keys, modes and give-ups, and leaves nothing behind', async () => {
  const { locks, prefix, redisKey } = await lockApp();
  const apps = [locks, (await lockApp({ prefix })).locks];
  const redis = redisClient();
  const KEYS = ['a', 'b', 'c', 'd'];
  const call = fc.record({
    app: fc.nat(1),
    keys: fc.shuffledSubarray(KEYS, { minLength: 1 }),
    permits: fc.constantFrom(1, 2, 3, Infinity),
    wait: fc.constantFrom('0s', '3ms', '30s', '30s'),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(call, { minLength: 8, maxLength: 24 }), async (calls) => {
      const inside = new Set<(typeof calls)[number]>();
      await Promise.all(
        calls.map(async (mine) => {
          const work = async () => {
            for (const key of mine.keys) {
              const others = [...inside].filter(({ keys }) => keys.includes(key));
              expect(others.length).toBeLessThan(mine.permits);
              expect(others.filter(({ permits }) => permits !== mine.permits)).toEqual([]);
            }
            inside.add(mine);
            await redis.ping();
            inside.delete(mine);
          };
          const mode = mine.permits === Infinity ? { shared: true } : { permits: mine.permits };
          const code = await codeOf(apps[mine.app]!.withLock(mine.keys, work, { ...mode, wait: mine.wait }));
          expect(mine.wait === '30s' ? ['ok'] : ['ok', 'LOCK_BUSY']).toContain(code);
        }),
      );
      expect(await redis.exists(KEYS.map(redisKey))).toBe(0);
    }),
    { seed: 20, numRuns: 40, endOnFailure: true },
  );
});

it('gives a contended key an expiry', async () => {
  const { locks, redisKey, queued } = await lockApp();
  const finish = gate();
  const all = times(3, () => locks.withLock('k', () => finish.opened));
  await queued('k', 2);
  expect(await redisClient().pttl(redisKey('k'))).toBeGreaterThan(0);
  finish.open();
  await Promise.all(all);
});
