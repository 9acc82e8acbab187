import { COUNTER_STORE, type CounterStore } from 'nestjs-redis-toolkit';
import { Flusher } from '../../src/counter/flusher.js';
import { Generations } from '../../src/counter/generations.js';
import { MAX_STREAMS } from '../../src/counter/mark.js';
import { ALL_SHARDS, Shards } from '../../src/counter/shards.js';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, privateRedis, redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { MemoryStore } from './memory-store.js';
import { setUp } from './setup.js';

/** Holds the store's next call of a method, before or after it does its work. */
function hold(store: CounterStore, method: 'add' | 'read', when: 'before' | 'after') {
  const [reached, resume] = [gate(), gate()];
  const original = store[method].bind(store) as (...args: unknown[]) => Promise<never>;
  const pause = () => (reached.open(), resume.opened);
  jest.spyOn(store, method).mockImplementationOnce(async (...args: unknown[]) => {
    if (when === 'before') await pause();
    const result = await original(...args);
    if (when === 'after') await pause();
    return result;
  });
  return { reached: reached.opened, resume: resume.open };
}

describe.each(DATABASES)('on $name', ({ newDatabase }) => {
  it.each(['before', 'after'] as const)(
    'is exact while a flusher is stuck %s its SQL write, when another takes over, and when it wakes',
    async (when) => {
      const { app, views, shared, stored } = await setUp({ database: await newDatabase() });
      const other = await setUp(shared);
      // The first round inserts the mark, and the second updates it.
      for (const base of [0, 7]) {
        await views.increment('a', 5);
        const { reached, resume } = hold(app.get(COUNTER_STORE), 'add', when);
        const stuck = views.flush();
        await reached;
        await other.views.increment('a', 2);
        expect(await other.views.get('a')).toBe(base + 7);
        await other.views.flush();
        expect(await stored()).toEqual({ a: base + 7 });
        resume();
        await stuck;
        expect(await stored()).toEqual({ a: base + 7 });
        expect(await views.get('a')).toBe(base + 7);
      }
    },
  );

  it.each(['loseReply', 'loseRequest'] as const)('counts once when COMMIT meets %s', async (fault) => {
    const proxy = await faultProxy(await newDatabase());
    const { views, stored } = await setUp({ database: proxy.url });
    await views.increment('a', 5);
    void proxy[fault](/COMMIT(?!TED)/);
    await expect(views.flush()).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(await views.get('a')).toBe(5);
    await views.flush();
    expect(await stored()).toEqual({ a: 5 });
  });

  it('flushes at shutdown, calls in flight included', async () => {
    const { app, views, shared } = await setUp({ database: await newDatabase() });
    const calls = times(3000, (id) => views.increment(id % 1500));
    await app.close();
    await Promise.all(calls);
    const totals = Object.values(await (await setUp(shared)).stored());
    expect(totals).toEqual(times(1500, () => 2));
  });
});

describe('with any store', () => {
  it.each(['before', 'after'] as const)(
    'is exact when a whole flush passes %s a read of the store',
    async (when) => {
      const store = new MemoryStore();
      const { views } = await setUp({}, { store });
      await views.increment('a', 5);
      const { reached, resume } = hold(store, 'read', when);
      const total = views.get('a');
      await reached;
      await views.flush();
      resume();
      expect(await total).toBe(5);
    },
  );

  it('does not let a slow flusher drop the next generation', async () => {
    const store = new MemoryStore();
    const { views, shared } = await setUp({}, { store });
    const other = await setUp(shared, { store });
    await views.increment('a', 5);
    const { reached, resume } = hold(store, 'add', 'after');
    const slow = views.flush();
    await reached;
    await other.views.increment('a', 2);
    jest.mocked(store.add).mockRejectedValueOnce('down');
    await expect(other.views.flush()).rejects.toThrow('down');
    resume();
    await slow;
    expect(await views.get('a')).toBe(7);
  });

  it('flushes by itself, keeps counting while the store is down, and leaves no amounts in Redis', async () => {
    const store = new MemoryStore();
    const failures = recordEvents('background-failed');
    const add = jest.spyOn(store, 'add').mockRejectedValue(new Error('down'));
    const { views, shared } = await setUp({}, { store, flushEvery: '10ms' });
    await Promise.all(times(500, (id) => views.increment(id)));
    await eventually(() => failures.length > 0);
    await Promise.all(times(500, (id) => views.increment(id)));
    expect(await views.get(9)).toBe(2);

    add.mockRestore();
    await eventually(() => expect([...store.totals.values()]).toEqual(times(500, () => 2n)));
    const redis = redisClient();
    await eventually(async () => {
      const keys = await redis.keys(`${shared.prefix}:*:counter:*`);
      expect(await Promise.all(keys.map((key) => redis.hkeys(key)))).toEqual(times(4, () => ['']));
    });
  });

  it('applies an increment once when its reply is lost, and flushes once when any reply is', async () => {
    const store = new MemoryStore();
    const proxy = await faultProxy(process.env.REDIS_URL!);
    const { views } = await setUp({ redis: proxy.url }, { store });
    await views.increment('a');
    await views.flush();
    for (const [at, request] of [/:open:/, /:turn:/, /:sealed:[^]*:\d+:\d{13}/].entries()) {
      const lost = proxy.loseReply(request);
      await views.increment('a');
      await views.flush();
      await lost;
      expect(store.totals.get('a')).toBe(BigInt(at + 2));
    }
  });

  it('lets one process do the routine flush for all', async () => {
    const store = new MemoryStore();
    const { app, views } = await setUp({}, { store });
    const generations = new Generations(new Shards(app.get(RedisLayer), 'views'));
    const [one, two] = times(2, () => new Flusher('views', generations, store));
    for (const flusher of [one!, two!]) {
      await views.increment('a');
      await flusher.flush(ALL_SHARDS, 60_000);
    }
    expect(store.totals.get('a')).toBe(1n);
    await views.flush();
    expect(store.totals.get('a')).toBe(2n);
  });

  it('adds up two apps with different prefixes that share a store', async () => {
    const store = new MemoryStore();
    const apps = [await setUp({}, { store }), await setUp({}, { store })];
    for (const { views } of [...apps, ...apps]) await views.increment('a');
    for (const { views } of apps.toReversed()) await views.flush();
    expect(store.totals.get('a')).toBe(4n);
  });
});

describe('when Redis forgets', () => {
  async function start(settings: string[] = [], appOptions = {}) {
    const [server, store] = [await privateRedis(settings), new MemoryStore()];
    return { server, store, ...(await setUp({ redis: server.url, ...appOptions }, { store })) };
  }

  it.each([
    ['with INFO', []],
    ['where an ACL denies INFO', ['--user', 'default', 'on', 'nopass', '~*', '&*', '+@all', '-info']],
  ])('neither recounts a flushed snapshot nor swallows what is added to it, %s', async (_, settings) => {
    // ioredis warns when it may not use INFO.
    const warn = jest.spyOn(console, 'warn').mockImplementation();
    onCleanup(() => warn.mockRestore());
    const { server, store, views } = await start(settings);
    await views.increment('a', 10);
    const snapshot = await server.snapshot();
    await views.increment('a', 90);
    await views.flush();
    for (const total of [100, 101]) {
      await server.restart(snapshot);
      expect(await views.get('a')).toBe(total);
      await views.increment('a');
      expect(await views.get('a')).toBe(total + 1);
      await views.flush();
      expect(store.totals.get('a')).toBe(BigInt(total + 1));
    }
  });

  it('keeps what a snapshot holds beyond the last flush, taken in the middle of a flush too', async () => {
    const { server, store, views } = await start();
    await views.increment('a', 100);
    jest.spyOn(store, 'add').mockRejectedValueOnce(new Error('down'));
    await expect(views.flush()).rejects.toThrow('down');
    await views.increment('a', 10);
    const snapshot = await server.snapshot();
    for (const total of [110, 111]) {
      await server.restart(snapshot);
      expect(await views.get('a')).toBe(total);
      expect(await views.increment('a', { visitor: 'v' })).toBe(true);
      await views.flush();
      expect(store.totals.get('a')).toBe(BigInt(total + 1));
    }
  });

  it('loses only what was unflushed when the keys vanish', async () => {
    const { server, views } = await start();
    await views.increment('a', 100);
    await views.flush();
    await views.increment('a', 10);
    await server.command('FLUSHALL');
    await views.increment('a');
    await views.flush();
    expect(await views.get('a')).toBe(101);
  });

  it('does not count a snapshot again after its stream was pruned from the mark', async () => {
    const { server, store, views } = await start();
    const discarded = recordEvents('counter-discarded');
    await views.increment('a', 100);
    const snapshot = await server.snapshot();
    await views.flush();
    for (let round = 0; round < MAX_STREAMS + 5; round++) {
      await server.command('FLUSHALL');
      await views.increment('a');
      await views.flush();
    }
    await server.restart(snapshot);
    expect(await views.get('a')).toBe(125);
    await views.increment('a');
    await views.flush();
    expect(store.totals.get('a')).toBe(126n);
    expect(discarded).toHaveLength(1);
  });

  it('misses no id when Redis restarts between two pages of a flush', async () => {
    const [server, store] = [await privateRedis(), new MemoryStore()];
    const proxy = await faultProxy(server.url);
    const { views } = await setUp({ redis: proxy.url }, { store });
    await Promise.all(times(6000, (id) => views.increment(id)));
    const secondPage = proxy.loseRequest(/:\d+:\d{13}\r\n\$\d+\r\n[1-9]/);
    const flushed = views.flush();
    await secondPage;
    proxy.refuse();
    await server.restart(await server.snapshot());
    proxy.restore();
    await flushed;
    expect([...store.totals.values()]).toEqual(times(6000, () => 1n));
  });

  it('refuses increments while Redis is down, reads what was flushed, and shuts down', async () => {
    const { app, server, views } = await start([], { timeout: '1s' });
    await views.increment('a', 5);
    await views.flush();
    await server.kill();
    expect(await views.get('a')).toBe(5);
    await expect(views.increment('a')).rejects.toMatchObject({ code: 'REDIS_UNAVAILABLE' });
    await expect(views.flush()).rejects.toMatchObject({ code: 'REDIS_UNAVAILABLE' });
    expect(await views.top(1)).toEqual([{ id: 'a', total: 5 }]);
    await app.close();
  });
});
