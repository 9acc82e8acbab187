import { join } from 'node:path';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { faultProxy } from '../support/proxy.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { aborted, block, codeOf, lockApp } from './support.js';

const WORKER = join(__dirname, 'lock.worker.ts');
const FOR_LONG = { lease: '1h' } as const;

describe('leases', () => {
  it('renews many locks past their lease, in shared batches', async () => {
    const { locks } = await lockApp();
    const batches = recordEvents<{ script; calls }>('batch');
    const held = await Promise.all(times(50, (key) => locks.acquire(key, { lease: '1500ms' })));
    await eventually(async () => {
      const [{ since, expiresAt }] = (await locks.inspect(0)).holders as never as [{ since; expiresAt }];
      return expiresAt - since > 3000;
    });
    await Promise.all(held.map((lock) => lock.release()));
    expect(batches.find(({ script }) => script === 'lock/renew')!.calls).toBeGreaterThanOrEqual(18);
  });

  it('neither renews for ever nor cries lost when a renewal overlaps the release', async () => {
    const { app, locks, redisKey } = await lockApp();
    const losses = recordEvents('lock-lost');
    const owner = await locks.acquire('k');
    // The renewal is made first and sent second, as when it is resent.
    const { claims, scripts } = app.get(locks.constructor);
    const [renew, released] = [scripts.renew.bind(scripts), gate()];
    scripts.renew = (...args) => released.opened.then(() => renew(...args));
    const renewal = claims.renew(claims.open.list()[0]);
    await owner.release();
    released.open();
    await renewal;
    expect([losses, await redisClient().exists(redisKey('k')), claims.open.list().length]).toEqual([
      [],
      0,
      0,
    ]);
  });

  it('aborts the signal of a fixed lease, and does not call the work a success', async () => {
    const { locks } = await lockApp();
    let reason;
    const work = locks.withLock('k', ({ signal }) => aborted(signal).then(() => (reason = signal.reason)), {
      lease: '300ms',
      watchdog: false,
    });
    expect([await codeOf(work), reason.code]).toEqual(['LOCK_LOST', 'LOCK_LOST']);
  });

  it('tells a holder that blocked past its lease, before any timer has run', async () => {
    const { locks } = await lockApp();
    const lock = await locks.acquire('k', { lease: '300ms' });
    block(310);
    expect([lock.signal.aborted, await codeOf(lock.release())]).toEqual([true, 'LOCK_LOST']);
  });

  it('does not start work under a lease that ended before the answer was read', async () => {
    const { app, locks } = await lockApp();
    const { scripts } = app.get(locks.constructor);
    const acquire = scripts.acquire.bind(scripts);
    scripts.acquire = (claim, ...then) =>
      acquire(claim)
        .finally(() => block(60))
        .then(...then);
    const work = jest.fn();
    expect(await codeOf(locks.withLock('k', work, { lease: '50ms' }))).toBe('LOCK_LOST');
    expect(work).not.toHaveBeenCalled();

    scripts.acquire = (claim, ...then) => {
      scripts.acquire = acquire;
      return acquire(claim)
        .finally(() => block(1000))
        .then(...then);
    };
    expect(await locks.withLock('k', ({ signal }) => signal.aborted, { lease: '1s' })).toBe(false);
  });

  it('forgets a fixed lease that is left to end by itself', async () => {
    const { app, locks } = await lockApp();
    await locks.acquire('k', { lease: '500ms', watchdog: false });
    const { claims } = app.get(locks.constructor);
    await eventually(() => claims.open.list().length === 0);
  });

  it('gives a whole lease to a waiter that waited for longer than one', async () => {
    const { locks } = await lockApp();
    const first = await locks.acquire('k');
    const terms = { lease: '1s', watchdog: false } as const;
    const next = locks.withLock('k', ({ signal }) => signal.aborted, terms);
    await aborted((await locks.acquire('clock', terms)).signal);
    await first.release();
    expect(await next).toBe(false);
  });

  it("never hides the callback's error behind a lost lock", async () => {
    const { locks, redisKey } = await lockApp();
    const lose = () => redisClient().del(redisKey('k'));
    expect(await codeOf(locks.withLock('k', lose))).toBe('LOCK_LOST');
    expect(
      await codeOf(locks.withLock('k', () => lose().then(() => Promise.reject(new Error('mine'))))),
    ).toBe('mine');
  });
});

describe('processes', () => {
  it('goes on past any number of killed waiters', async () => {
    const { locks, prefix, queued } = await lockApp();
    const worker = await startWorker(WORKER, { prefix });
    const first = await locks.acquire('k');
    void worker.call('crowd', 'k', 500).catch(() => undefined);
    await queued('k', 500);
    const next = locks.withLock('k', () => 'served', { wait: '15s' });
    await queued('k', 501);
    await worker.kill();
    await first.release();
    expect(await next).toBe('served');
  });

  it("tells a paused holder, whose release leaves the next holder's lock alone", async () => {
    const { locks, prefix } = await lockApp();
    const worker = await startWorker(WORKER, { prefix });
    const token = await worker.call('acquire', 'k', { lease: '500ms' });
    worker.signal('SIGSTOP');
    const next = await locks.acquire('k');
    worker.signal('SIGCONT');
    expect(await codeOf(worker.call('release'))).toBe('LOCK_LOST');
    expect(next.token).toBeGreaterThan(token);
    await next.release();
  });
});

describe('Redis', () => {
  async function behindProxy(options = {}) {
    const proxy = await faultProxy(process.env.REDIS_URL!);
    const faulty = await lockApp({ redis: proxy.url, ...options });
    return { ...faulty, proxy, direct: await lockApp({ prefix: faulty.prefix }) };
  }

  it('applies an acquire and a release once when their replies are lost', async () => {
    const { locks, proxy, direct } = await behindProxy();
    await direct.locks.withLock('warm', () => undefined);
    for (const key of ['with no receipt yet', 'with one']) {
      void proxy.loseReply();
      const lock = await locks.acquire(key, { permits: 2 });
      expect((await locks.inspect(key)).holders).toHaveLength(1);
      void proxy.loseReply();
      await lock.release();
      expect(await direct.isFree(key)).toBe(true);
    }
  });

  it('does not strand a lock whose request arrives after its release', async () => {
    const { locks, proxy, direct } = await behindProxy();
    await direct.locks.withLock('warm', () => undefined);
    const delayed = proxy.delayRequest(/ wait/);
    await locks.withLock('k', () => undefined, FOR_LONG);
    const deliver = await delayed;
    await deliver();
    expect(await direct.locks.withLock('k', () => 'free', { wait: '0s' })).toBe('free');
  });

  it('finishes a release that an outage interrupted', async () => {
    const { locks, proxy, direct } = await behindProxy({ timeout: '500ms' });
    expect(await locks.withLock('k', () => (proxy.refuse(), 'done'), FOR_LONG)).toBe('done');
    expect(await codeOf(locks.acquire('other'))).toBe('REDIS_UNAVAILABLE');
    proxy.restore();
    await eventually(() => direct.isFree('k'));
  });

  it('refuses while Redis is frozen, tells the holder by the end of its lease, and cleans up after', async () => {
    const server = await privateRedis();
    const { locks, isFree } = await lockApp({ redis: server.url, timeout: '500ms' });
    const held = await locks.acquire('held', { lease: '600ms' });
    server.freeze();
    expect(await codeOf(locks.acquire('k', FOR_LONG))).toBe('OUTCOME_UNKNOWN');
    await aborted(held.signal);
    server.thaw();
    await eventually(() => isFree('k'));
  });

  it('tells the holder after a flush, serves the waiter, and keeps tokens rising', async () => {
    const server = await privateRedis();
    const { locks, queued } = await lockApp({ redis: server.url });
    const first = await locks.acquire('k', { lease: '3s' });
    const next = locks.withLock('k', ({ token }) => token);
    await queued('k', 1);
    await server.command('FLUSHALL');
    await server.command('SCRIPT', 'FLUSH');
    expect(await next).toBeGreaterThan(first.token);
    await aborted(first.signal);
    expect(first.signal.reason.message).toContain('Redis no longer has it');
  });

  it("keeps tokens rising when Redis's clock has stepped back", async () => {
    const { app, locks } = await lockApp();
    const ahead = (Date.now() + 3_600_000) * 1000;
    await redisClient().hset(app.get(RedisLayer).keys('lane').key(0), 'fence', ahead);
    const token = () => locks.withLock('k', (lock) => lock.token);
    expect([await token(), await token()]).toEqual([ahead + 1, ahead + 2]);
  });

  it('hands the lock over by message, with no further request', async () => {
    const { app, locks, queued } = await lockApp();
    const layer = app.get(RedisLayer);
    const batches = recordEvents<{ script }>('batch');
    const redis = redisClient();
    // A slow machine may poll meanwhile, so one clean hand-over is enough.
    await eventually(async () => {
      const first = await locks.acquire('k');
      const next = locks.withLock('k', () => batches.map(({ script }) => script));
      await queued('k', 1);
      const [, listeners] = await redis.pubsub('NUMSUB', layer.channel('lock', layer.clientId));
      batches.length = 0;
      await first.release();
      expect([await next, listeners]).toEqual([['lock/release'], 1]);
    }, 5000);
  });

  it('keeps a message that overtakes the answer to a first request', async () => {
    const { app, locks, queued } = await lockApp();
    const { claims, scripts } = app.get(locks.constructor);
    const first = await locks.acquire('k');
    await locks.tryAcquire('k', { wait: '200ms' });
    await eventually(() => claims.inbox === 'live');
    const [acquire, answered] = [scripts.acquire.bind(scripts), gate()];
    scripts.acquire = (claim, ...then) =>
      acquire(claim)
        .finally(() => answered.opened)
        .then(...then);
    const next = locks.withLock('k', () => 'served');
    await queued('k', 1);
    await first.release();
    await eventually(() => claims.open.list()[0].offer !== undefined);
    answered.open();
    expect(await next).toBe('served');
  });

  it('serves waiters that get no messages', async () => {
    const server = await privateRedis();
    await server.command('ACL', 'SETUSER', 'default', 'resetchannels', '-pubsub');
    const { locks } = await lockApp({ redis: server.url });
    expect(await Promise.all(times(4, (at) => locks.withLock('k', () => at)))).toEqual([0, 1, 2, 3]);
  });

  it('serves a waiter whose message was missed', async () => {
    const { app, locks, queued } = await lockApp();
    const layer = app.get(RedisLayer);
    const [listen, live] = [layer.listen.bind(layer), gate()];
    layer.listen = (channel, listener) =>
      listen(channel, { onMessage() {}, onStatus: (status) => (listener.onStatus(status), live.open()) });
    const first = await locks.acquire('k');
    const next = locks.withLock('k', () => 'served', { wait: '10m' });
    await Promise.all([live.opened, queued('k', 1)]);
    await first.release();
    expect(await next).toBe('served');
  });

  it('counts a lock as taken only once the replicas have it', async () => {
    const master = await privateRedis(['--repl-diskless-sync-delay', '0']);
    const replica = await privateRedis(['--replicaof', '127.0.0.1', String(master.port)]);
    const { locks, redisKey, isFree } = await lockApp({ redis: master.url, timeout: '1s' });
    const copy = redisClient(replica.url);
    const replicated = (key) => locks.withLock(key, () => copy.exists(redisKey(key)), { replicas: 1 });
    await eventually(() => replicated('warm'));
    expect(await Promise.all(times(20, (at) => replicated(`k${at}`)))).toEqual(times(20, () => 1));
    replica.freeze();
    expect([await codeOf(locks.acquire('k', { replicas: 1 })), await isFree('k')]).toEqual([
      'LOCK_NOT_REPLICATED',
      true,
    ]);
    replica.thaw();
  });
});

describe('shutdown', () => {
  it('lets work in flight finish under its lock', async () => {
    const { app, locks, prefix } = await lockApp();
    const other = await lockApp({ prefix });
    const [inside, finish] = [gate(), gate()];
    const work = locks.withLock('k', () => (inside.open(), finish.opened));
    await inside.opened;
    const closing = app.close();
    expect(await other.locks.tryAcquire('k', { wait: '100ms' })).toBeNull();
    finish.open();
    await Promise.all([work, closing]);
  });

  it('releases what is still held, tells its holder, and takes waiters out of the queue', async () => {
    const { app, locks, prefix, queued } = await lockApp();
    const other = await lockApp({ prefix });
    const forgotten = await locks.acquire('mine', FOR_LONG);
    await using _theirs = await other.locks.acquire('theirs');
    const waiter = codeOf(locks.acquire('theirs', { wait: '1h' }));
    await queued('theirs', 1);
    await app.close();
    expect([forgotten.signal.aborted, await waiter, await codeOf(locks.acquire('k'))]).toEqual([
      true,
      'REDIS_UNAVAILABLE',
      'REDIS_UNAVAILABLE',
    ]);
    expect(await other.isFree('mine')).toBe(true);
    expect(await other.locks.inspect('theirs')).toMatchObject({
      waiting: 0,
      holders: [{ token: _theirs.token }],
    });
  });
});
