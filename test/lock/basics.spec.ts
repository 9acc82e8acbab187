import { hostname } from 'node:os';
import { Controller, Param, Post } from '@nestjs/common';
import { WithLock } from 'nestjs-redis-toolkit';
import { createHttpApp } from '../support/app.js';
import { redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { codeOf, lockApp, occupancy } from './support.js';

it('admits one holder at a time, with rising tokens, and leaves no key behind', async () => {
  const { locks, prefix, redisKey } = await lockApp();
  const other = await lockApp({ prefix });
  const seen = occupancy();
  const tokens: number[] = [];
  await Promise.all(
    times(30, (at) =>
      (at % 2 ? locks : other.locks).withLock('k', ({ token }) =>
        seen.inside().then(() => tokens.push(token)),
      ),
    ),
  );
  expect(seen.most).toBe(1);
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
  expect(tokens.every(Number.isSafeInteger)).toBe(true);
  expect(await redisClient().exists(redisKey('k'))).toBe(0);
});

it("returns the callback's result, and releases when it throws", async () => {
  const { locks, isFree } = await lockApp();
  expect(await locks.withLock('k', () => 7)).toBe(7);
  await expect(locks.withLock('k', () => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
  expect(await isFree('k')).toBe(true);
});

it('refuses a busy lock with LOCK_BUSY or null, and leaves the queue', async () => {
  const { locks } = await lockApp();
  await using _held = await locks.acquire(7);
  expect(await locks.tryAcquire('7')).toBeNull();
  expect(await locks.tryAcquire(7n, { wait: '20ms' })).toBeNull();
  await expect(locks.acquire('7', { wait: '20ms' })).rejects.toMatchObject({
    code: 'LOCK_BUSY',
    keys: ['7'],
    status: 409,
  });
  expect(await locks.inspect(7)).toMatchObject({ waiting: 0, holders: [{ token: _held.token }] });
});

it('releases at the end of an `await using` block, and only once', async () => {
  const { locks, isFree } = await lockApp();
  let first;
  {
    await using lock = await locks.acquire('k');
    first = lock;
  }
  const second = await locks.acquire('k', { wait: '0s' });
  await first.release();
  expect(await isFree('k')).toBe(false);
  await second.release();
});

it("ends a wait with the signal's reason, and lets the next waiter move up", async () => {
  const { locks, queued } = await lockApp();
  const held = await locks.acquire('k');
  const stopper = new AbortController();
  const stopped = codeOf(locks.acquire('k', { signal: stopper.signal }));
  await queued('k', 1);
  const next = locks.withLock('k', () => 'next');
  await queued('k', 2);
  stopper.abort(new Error('gone'));
  expect([await stopped, (await locks.inspect('k')).waiting]).toEqual(['gone', 1]);
  await held.release();
  expect(await next).toBe('next');
  expect(await codeOf(locks.acquire('k', { signal: stopper.signal }))).toBe('gone');
});

it('tells who holds a key, since when, and how many wait', async () => {
  const { locks, queued } = await lockApp();
  expect(await locks.inspect('k')).toEqual({ holders: [], waiting: 0 });
  const lock = await locks.acquire('k', { lease: '1m' });
  const waiter = locks.withLock('k', () => undefined);
  await queued('k', 1);
  const [holder] = (await locks.inspect('k')).holders;
  expect(holder).toMatchObject({
    process: `${hostname()}:${process.pid}`,
    mode: 'exclusive',
    token: lock.token,
  });
  expect(+holder!.expiresAt - +holder!.since).toBe(60_000);
  await lock.release();
  await waiter;
});

it('keeps prefixes apart, and takes any text as a key', async () => {
  const [one, two] = [await lockApp(), await lockApp()];
  const keys = ['k', 'K', 'k ', '{a}b', 'summary', "'; --", '订单\n1', '%s'];
  const held = await Promise.all(
    [one, two].flatMap(({ locks }) => keys.map((key) => locks.acquire(key, { wait: '0s' }))),
  );
  expect(await one.locks.tryAcquire('{a}b')).toBeNull();
  await Promise.all(held.map((lock) => lock.release()));
});

it('warns once of a handle that is held unusually long', async () => {
  const { locks } = await lockApp();
  const warnings = recordEvents('lock-held-long');
  await using lock = await locks.acquire('k', { warnAfter: '10ms' });
  await eventually(() => warnings.length > 0);
  await using _other = await locks.acquire('other', { warnAfter: '10ms' });
  await eventually(() => warnings.length > 1);
  expect(warnings).toMatchObject([
    { key: 'k', token: lock.token },
    { key: 'other', token: _other.token },
  ]);
});

it.each([
  ['', {}, 'key must be'],
  [undefined, {}, 'key must be'],
  [[], {}, '1 to 256 keys'],
  [times(257, String), {}, '1 to 256 keys'],
  ['k', 5000, 'options must be an object'],
  ['k', { ttl: '1s' }, "no option 'ttl'"],
  ['k', { wait: 500 }, 'wait must be a duration'],
  ['k', { lease: '0s' }, 'lease must be from 10ms'],
  ['k', { permits: 0 }, 'permits must be an integer'],
  ['k', { permits: 2, shared: true }, 'not both'],
  ['k', { watchdog: 'no' }, 'true or false'],
  ['k', { owner: 'me' }, 'owner must be a lock'],
  ['k', { signal: new AbortController() }, 'AbortSignal'],
])('rejects bad input and names the cause (%#)', async (keys, options, message) => {
  const { locks } = await lockApp();
  await expect(locks.acquire(keys as never, options as never)).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
    message: expect.stringContaining(message),
  });
});

describe('@WithLock', () => {
  it('answers a double submit with 409, and keeps the route in either order of decorators', async () => {
    const [inside, finish] = [gate(), gate()];
    @Controller()
    class Orders {
      @WithLock((id: string) => `order:${id}`)
      @Post('pay/:id')
      async pay(@Param('id') id: string) {
        if (id !== '1') return id;
        inside.open();
        await finish.opened;
        return this.ship(id);
      }

      @Post('ship/:id')
      @WithLock((id: string) => [`order:${id}`, 'van'], { wait: '10s' })
      async ship(@Param('id') id: string) {
        return `shipped ${id}`;
      }
    }
    const { url } = await createHttpApp({ controllers: [Orders] });
    const post = (path) => fetch(`${url}/${path}`, { method: 'POST' });
    const first = post('pay/1');
    await inside.opened;
    const patient = post('ship/1');
    const second = await post('pay/1');
    expect([second.status, (await second.json()).code, (await post('pay/2')).status]).toEqual([
      409,
      'LOCK_BUSY',
      201,
    ]);
    finish.open();
    expect([await (await first).text(), await (await patient).text()]).toEqual(['shipped 1', 'shipped 1']);
  });

  it('checks its options when the class is declared', () => {
    expect(() => WithLock('k', { wait: 5 as never })).toThrow(/@WithLock: wait must be/);
  });
});
