import { eventually, gate, times } from '../support/wait.js';
import { redisClient } from '../support/servers.js';
import { codeOf, lockApp, occupancy } from './support.js';

const AT_ONCE = { wait: '0s' } as const;

it('re-enters with the same token, and keeps the lock until the outermost call ends', async () => {
  const { locks, isFree } = await lockApp();
  await locks.withLock('k', async (outer) => {
    const token = await locks.withLock('other', () => locks.withLock('k', (inner) => inner.token, AT_ONCE));
    const handle = await locks.acquire('k', AT_ONCE);
    await handle.release();
    await handle.release();
    expect([token, handle.token, await isFree('k')]).toEqual([outer.token, outer.token, false]);
  });
  expect(await isFree('k')).toBe(true);
});

it('refreshes the lease on re-entry', async () => {
  const { locks } = await lockApp();
  const expiry = async () => +(await locks.inspect('k')).holders[0]!.expiresAt;
  await locks.withLock(
    'k',
    async () => {
      const first = await expiry();
      await eventually(async () => (await locks.withLock('k', expiry)) > first, 2000);
    },
    { watchdog: false },
  );
});

it('makes siblings take turns, in order, at every depth', async () => {
  const { locks } = await lockApp();
  const seen = occupancy();
  const order: number[] = [];
  const both = (work) => Promise.all(times(2, (at) => locks.withLock('k', () => work(at))));
  await locks.withLock('k', () => both((a) => both((b) => seen.inside().then(() => order.push(2 * a + b)))));
  expect([seen.most, order]).toEqual([1, [0, 1, 2, 3]]);
});

it('gives nothing to a task that outlives its holder', async () => {
  const { locks } = await lockApp();
  const later = gate();
  let task;
  await locks.withLock('k', () => void (task = later.opened.then(() => locks.tryAcquire('k'))));
  await using _other = await locks.acquire('k');
  later.open();
  expect(await task).toBeNull();
  expect(_other.signal.aborted).toBe(false);
});

it('keeps the lock for a nested call still inside, and sends its waiting sibling to the queue', async () => {
  const { locks, queued } = await lockApp();
  const [inside, finish] = [gate(), gate()];
  let tasks;
  const token = await locks.withLock('k', async (lock) => {
    tasks = [
      locks.withLock('k', () => (inside.open(), finish.opened)),
      locks.withLock('k', (own) => own.token),
    ];
    await inside.opened;
    return lock.token;
  });
  await queued('k', 1);
  finish.open();
  expect((await Promise.all(tasks))[1]).toBeGreaterThan(token);
});

it('re-enters by explicit owner, and not in detached work', async () => {
  const { locks, isFree } = await lockApp();
  const owner = await locks.acquire('k');
  expect(await locks.tryAcquire('k')).toBeNull();
  await locks.withLock(
    'k',
    async ({ token }) => {
      expect([token, await locks.withLock('k', (lock) => lock.token)]).toEqual([owner.token, owner.token]);
      expect(await locks.detached(() => locks.tryAcquire('k'))).toBeNull();
    },
    { owner },
  );
  await owner.release();
  expect(await isFree('k')).toBe(true);
});

it('never takes a lost lock back by re-entry', async () => {
  const { locks, redisKey, isFree } = await lockApp();
  let inner;
  const outer = locks.withLock('k', async () => {
    await redisClient().del(redisKey('k'));
    inner = [await codeOf(locks.withLock('k', () => undefined)), await isFree('k')];
  });
  expect([await codeOf(outer), inner]).toEqual(['LOCK_LOST', ['LOCK_LOST', true]]);
});

it('reads inside a write, and refuses to write inside a read', async () => {
  const { locks } = await lockApp();
  const shared = { shared: true };
  expect(await locks.withLock('k', () => locks.withLock('k', () => 1, shared))).toBe(1);
  expect(await codeOf(locks.withLock('k', () => locks.acquire('k'), shared))).toBe('LOCK_UPGRADE');
  const together = occupancy();
  const meet = () => together.inside(() => eventually(() => together.most === 2));
  await locks.withLock('k', () => Promise.all(times(2, () => locks.withLock('k', meet, shared))), shared);
});
