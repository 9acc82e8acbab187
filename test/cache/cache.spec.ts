import { AsyncLocalStorage } from 'node:async_hooks';
import { getCacheToken, getHashCacheToken, RedisCaches, RedisToolkitModule } from 'nestjs-redis-toolkit';
import { createApp } from '../support/app.js';
import { redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { entryKeys, fleet } from './source.js';

describe('reading', () => {
  it('loads once for every process, and gives the loader the id as it was given', async () => {
    const { cache, join, loads } = await fleet({ 7: { name: 'Ada' } });
    const other = await join();
    expect([await cache.get(7), await cache.get('7'), await other.get(7n)]).toEqual(
      times(3, () => ({ name: 'Ada' })),
    );
    expect(loads).toEqual([7]);
  });

  it('caches falsy values as values, and a missing row as null until it is added', async () => {
    const { cache, rows, loads } = await fleet({ a: 0, b: '', c: false });
    for (let round = 0; round < 2; round++)
      expect(await cache.getMany(new Set('abcd'))).toEqual([0, '', false, null]);
    expect(loads).toHaveLength(4);
    rows.set('d', 'new');
    await cache.added('d');
    expect(await cache.get('d')).toBe('new');
  });

  it('does not remember a missing row with a nullTtl of zero', async () => {
    const { cache, loads } = await fleet({}, { nullTtl: '0s' });
    expect([await cache.get(1), await cache.get(1), loads]).toEqual([null, null, [1, 1]]);
  });

  it('keeps ids apart that look like keys, subjects or each other', async () => {
    const ids = [
      'a',
      'A',
      'a ',
      '*',
      'any',
      'generation',
      '{x}',
      'e:a',
      'l:a',
      '日本\n語',
      '__proto__',
      '$Date',
    ];
    const { cache, loads } = await fleet(Object.fromEntries(ids.map((id) => [id, id])));
    expect(await cache.getMany(ids)).toEqual(ids);
    await cache.invalidate('*');
    expect(await cache.getMany(ids)).toEqual(ids);
    expect(loads).toEqual([...ids, '*']);
  });

  it('gives each caller a copy that no other caller, nor the loader, can change', async () => {
    const row = { list: [1], at: new Date(5) };
    const { cache } = await fleet({ 1: row });
    for (let round = 0; round < 2; round++) {
      const [first, second] = await Promise.all([cache.get(1), cache.get(1)]);
      for (const { list, at } of [first, row]) [list[0]] = [at.setTime(9)];
      expect(second).toEqual({ list: [1], at: new Date(5) });
    }
  });

  it('spreads expiries over the last tenth of the ttl, and lets every key expire', async () => {
    const { cache, prefix } = await fleet({}, { load: (id) => id, ttl: '1000m' });
    await cache.getMany(times(100, (id) => id));
    const redis = redisClient();
    const minutes = async (keys) => Promise.all(keys.map(async (key) => (await redis.pttl(key)) / 60_000));
    const lives = await minutes(await entryKeys(redis, prefix));
    expect(Math.min(...lives)).toBeGreaterThan(899);
    expect(Math.min(...lives)).toBeLessThan(930);
    expect(Math.max(...lives)).toBeGreaterThan(970);
    expect(Math.max(...lives)).toBeLessThanOrEqual(1000);
    expect(Math.min(...(await minutes(await redis.keys(`${prefix}:*:cache:*`))))).toBeGreaterThan(0);
  });

  it('treats an entry of another version as a miss, and invalidates across versions', async () => {
    const { cache, join, rows } = await fleet({ 1: 'a' });
    const next = await join({ version: 2, load: (id) => `${rows.get(String(id))}2` });
    expect([await cache.get(1), await next.get(1)]).toEqual(['a', 'a2']);
    rows.set('1', 'b');
    await cache.invalidate(1);
    expect(await next.get(1)).toBe('b2');
  });

  it.each([
    ['cut short', async (redis, key) => redis.set(key, (await redis.get(key)).slice(0, -2))],
    ['foreign text', (redis, key) => redis.set(key, 'hello')],
    ['of another Redis type', (redis, key) => redis.multi().del(key).lpush(key, 'x').exec()],
  ])('replaces an entry that is %s', async (_, damage) => {
    const { cache, prefix, loads } = await fleet({ 1: { a: 1 } });
    await cache.get(1);
    const redis = redisClient();
    await damage(redis, (await entryKeys(redis, prefix))[0]);
    expect([await cache.get(1), await cache.get(1), loads.length]).toEqual([{ a: 1 }, { a: 1 }, 2]);
  });

  it('returns and reports a value past maxBytes, and does not store it', async () => {
    const reports = recordEvents('cache-value-too-large');
    const { cache, prefix } = await fleet({ 1: 'é'.repeat(60) }, { maxBytes: 100 });
    expect(await cache.get(1)).toHaveLength(60);
    expect(reports).toEqual([{ cache: 'thing', id: '1', bytes: 123 }]);
    expect(await redisClient().keys(`${prefix}:*:thing:[el]:*`)).toEqual([]);
  });

  it('serves more large values than one script may read, without loading them again', async () => {
    const ids = times(12, (id) => id);
    const { cache, join, loads } = await fleet(
      Object.fromEntries(ids.map((id) => [id, `${id}`.padEnd(400_000)])),
    );
    await cache.getMany(ids);
    expect((await (await join()).getMany(ids)).map(Number)).toEqual(ids);
    expect(loads).toHaveLength(12);
  });
});

describe('loaders', () => {
  it('gives an error to every waiter, and does not cache it', async () => {
    const failure = new Error('no database');
    const { cache, rows, loads } = await fleet({ 1: failure });
    const results = await Promise.allSettled(times(20, () => cache.get(1)));
    expect(results).toEqual(times(20, () => ({ status: 'rejected', reason: failure })));
    rows.set('1', 'ok');
    expect([await cache.get(1), loads.length]).toEqual(['ok', 2]);
  });

  it('gives up on a loader at loadTimeout, and ignores its late answer', async () => {
    const { cache, rows, holdNextLoad, join } = await fleet({ 1: 'old' }, { loadTimeout: '200ms' });
    const slow = holdNextLoad();
    await expect(cache.get(1)).rejects.toMatchObject({ code: 'CACHE_LOAD_TIMEOUT', status: 503 });
    rows.set('1', 'new');
    slow.resume();
    expect(await (await join({ loadTimeout: '10s' })).get(1)).toBe('new');
  });

  it('runs no more loaders at once than concurrency allows', async () => {
    let [running, most] = [0, 0];
    const load = async (id) => {
      most = Math.max(most, ++running);
      await new Promise(setImmediate);
      running--;
      return id;
    };
    const { cache } = await fleet({}, { load, concurrency: 3 });
    expect(await cache.getMany(times(50, (id) => id))).toEqual(times(50, (id) => id));
    expect(most).toBe(3);
  });

  it('sheds loads that wait longer than loadTimeout for a turn', async () => {
    const { cache } = await fleet({}, { load: () => gate().opened, concurrency: 1, loadTimeout: '50ms' });
    const results = await Promise.all(times(20, (id) => cache.get(id).catch(({ code }) => code)));
    // Any of them may have queued just late enough to get the second turn.
    expect(new Set(results)).toEqual(new Set(['CACHE_LOAD_TIMEOUT', 'CACHE_OVERLOADED']));
  });

  it("runs outside the caller's async context", async () => {
    const context = new AsyncLocalStorage();
    const { cache } = await fleet({}, { load: () => context.getStore() ?? 'none' });
    expect(await context.run('transaction', () => cache.get(1))).toBe('none');
  });

  it.each([
    ['a Map', { loadMany: (ids) => new Map(ids.filter((id) => id % 2).map((id) => [String(id), { id }])) }],
    [
      'rows',
      {
        loadMany: (ids) =>
          ids
            .filter((id) => id % 2)
            .map((id) => ({ id }))
            .reverse(),
        idOf: ({ id }) => id,
      },
    ],
  ])('turns concurrent misses into one loadMany that returns %s', async (_, options) => {
    const loadMany = jest.fn(options.loadMany);
    const { cache } = await fleet({}, { ...options, load: undefined, loadMany });
    const expected = (ids) => ids.map((id) => (id % 2 ? { id } : null));
    expect(await Promise.all([1, 2, 3, 3].map((id) => cache.get(id)))).toEqual(expected([1, 2, 3, 3]));
    expect(await cache.getMany(times(100, (id) => id))).toEqual(expected(times(100, (id) => id)));
    expect(loadMany.mock.calls.map(([ids]) => ids.length)).toEqual([3, 97]);
  });

  it('finds a row that loadMany returns under another spelling of its id', async () => {
    const loadMany = (ids) => ids.filter((id) => id !== 'none').map((id) => ({ id: id.toLowerCase() }));
    const { cache } = await fleet({}, { load: undefined, loadMany, idOf: ({ id }) => id });
    expect(await cache.getMany(['a', 'B', 'none'])).toEqual([{ id: 'a' }, { id: 'b' }, null]);
  });

  it('refuses rows from loadMany that it cannot match to ids', async () => {
    const { cache } = await fleet({}, { loadMany: () => [{}, {}] });
    await expect(cache.getMany([1, 2])).rejects.toThrow(/Map by id.*idOf/);
  });
});

describe.each([
  ['invalidate', (cache) => cache.invalidate(1)],
  ['invalidateMany', (cache) => cache.invalidateMany([2, '1'])],
  ['invalidateTag', (cache) => cache.invalidateTag('red')],
  ['clear', (cache) => cache.clear()],
])('%s in another process', (_, invalidate) => {
  const options = { tags: () => ['red', 5] };

  it('ends the stored value', async () => {
    const { cache, join, rows } = await fleet({ 1: 'old' }, options);
    await cache.get(1);
    rows.set('1', 'new');
    expect(await cache.get(1)).toBe('old');
    await invalidate(await join());
    expect(await cache.get(1)).toBe('new');
  });

  it('ends the values of the most ids that one call takes', async () => {
    const { cache, rows } = await fleet({ 0: 'old', 99_999: 'old' }, {}, { timeout: '20s' });
    await cache.getMany([0, 99_999]);
    for (const id of rows.keys()) rows.set(id, 'new');
    await cache.invalidateMany(times(100_000, (id) => id));
    expect(await cache.getMany([0, 99_999])).toEqual(['new', 'new']);
  });

  it('refuses an id or a tag that would read as two', async () => {
    const { cache } = await fleet();
    for (const call of [
      cache.invalidate('a\0*'),
      cache.invalidateMany(['a\0*']),
      cache.invalidateTag('a\0*'),
    ]) {
      await expect(call).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
  });

  it('keeps a slow loader from storing the old value', async () => {
    const { cache, join, rows, holdNextLoad } = await fleet({ 1: 'old' }, options);
    const slow = holdNextLoad();
    const early = cache.get(1);
    await slow.began;
    rows.set('1', 'new');
    await invalidate(await join());
    slow.resume();
    expect([await early, await cache.get(1)]).toEqual(['old', 'new']);
  });

  it('keeps a later read from joining the older load', async () => {
    const { cache, join, rows, holdNextLoad } = await fleet({ 1: 'old' }, options);
    const slow = holdNextLoad();
    const early = cache.get(1);
    await slow.began;
    rows.set('1', 'new');
    await invalidate(await join());
    const late = cache.get(1);
    await cache.get('a miss that follows it through Redis');
    slow.resume();
    expect([await early, await late]).toEqual(['old', 'new']);
  });

  it('keeps the old value from being served as stale', async () => {
    const { cache, join, rows } = await fleet({ 1: 'old' }, { ...options, ttl: '1ms', stale: '10m' });
    await cache.get(1);
    rows.set('1', new Error('no database'));
    await invalidate(await join());
    await expect(cache.get(1)).rejects.toThrow('no database');
  });
});

describe('tags', () => {
  const options = { tags: ({ team }) => [team] };

  it('ends only the values with that tag, and every cached null', async () => {
    const { cache, loads } = await fleet({ 1: { team: 'a' }, 2: { team: 'b' }, 3: { team: 'a' } }, options);
    await cache.getMany([1, 2, 3, 4]);
    await cache.invalidateTag('a');
    await cache.getMany([1, 2, 3, 4]);
    await cache.getMany([1, 2, 3, 4]);
    expect(loads.slice(4)).toEqual([1, 3, 4]);
  });

  it('revives nothing when the log of tags is trimmed', async () => {
    const { cache, rows, prefix } = await fleet({ 1: { team: 'a' } }, options);
    await cache.get(1);
    rows.set('1', { team: 'b' });
    await cache.invalidateTag('a');
    // Stands for 10,000 later invalidations.
    const redis = redisClient();
    const [log] = await redis.keys(`${prefix}:*:thing:tags`);
    await redis.zadd(log!, 10_100, 'any', ...times(9998, (at) => [at + 100, `t${at}`]).flat());
    await Promise.all(['x', 'y', 'z'].map((tag) => cache.invalidateTag(tag)));
    expect(await redis.zscore(log!, 'ta')).toBeNull();
    expect(await redis.zcard(log!)).toBeLessThanOrEqual(10_001);
    expect(await cache.get(1)).toEqual({ team: 'b' });
  });

  it.each(['tags', 'generation'])('revives nothing when the %s key is evicted', async (name) => {
    const { cache, rows, prefix } = await fleet({ 1: { team: 'a' } }, options);
    const redis = redisClient();
    const evict = async () => redis.del(await redis.keys(`${prefix}:*:thing:${name}`));
    await cache.get(1);
    rows.set('1', { team: 'b' });
    await cache.invalidateTag('a');
    await evict();
    await cache.getMany(times(100, (id) => id + 2));
    expect(await cache.get(1)).toEqual({ team: 'b' });
  });
});

describe('stale', () => {
  it('serves the old value while one load refreshes it', async () => {
    const { cache, join, rows, loads, holdNextLoad } = await fleet(
      { 1: 'old' },
      { ttl: '1ms', stale: '10m' },
    );
    const other = await join();
    await cache.get(1);
    rows.set('1', 'new');
    const refresh = holdNextLoad();
    await eventually(async () => (await cache.get(1)) === 'old' && loads.length === 2);
    expect(await Promise.all([cache.get(1), other.get(1)])).toEqual(['old', 'old']);
    expect(loads).toHaveLength(2);
    refresh.resume();
    await eventually(async () => (await other.get(1)) === 'new');
  });

  it('serves the old value while the loader fails, until the period ends', async () => {
    const failures = recordEvents('cache-refresh-failed');
    const { cache, rows, prefix } = await fleet({ 1: 'old' }, { ttl: '1ms', stale: '10m' });
    await cache.get(1);
    rows.set('1', new Error('no database'));
    await eventually(async () => (await cache.get(1)) === 'old' && failures.length > 0);
    expect(await cache.get(1)).toBe('old');
    const redis = redisClient();
    expect(await redis.pttl((await entryKeys(redis, prefix))[0]!)).toBeLessThanOrEqual(600_001);
  });
});

describe('definitions and arguments', () => {
  it('declares injectable handles with forFeature', async () => {
    const options = { load: (id) => ({ id }), ttl: '1m' as const };
    const app = await createApp({
      imports: [RedisToolkitModule.forFeature({ caches: { a: options }, hashCaches: { b: options } })],
    });
    expect(await app.get(getCacheToken('a')).get(1)).toEqual({ id: 1 });
    expect(await app.get(getHashCacheToken('b')).getFields(2, ['id'])).toEqual({ id: 2 });
    expect(() => app.get(RedisCaches).define('b', options)).toThrow('defined twice');
  });

  it('names the option that is wrong', async () => {
    const caches = (await createApp()).get(RedisCaches);
    const define = (options) => () => caches.define('x', { load: () => 1, ttl: '1m', ...options });
    expect(define({ ttl: 60 })).toThrow(/ttl must be a duration/);
    expect(define({ load: undefined })).toThrow(/pass load, loadMany or both/);
    expect(define({ tll: '1m' })).toThrow(/no option 'tll'/);
    expect(define({ bloom: { ids: () => [] } })).toThrow(/bloom: capacity must be/);
    expect(define({ local: { max: 0 } })).toThrow(/local: max must be/);
    expect(define({ entity: class User {} })).toThrow(/RedisToolkitTypeOrmModule/);
  });

  it('rejects bad arguments', async () => {
    const { cache, loads } = await fleet();
    const calls = [
      ...[undefined, '', 1.5, NaN, {}, 'x'.repeat(513)].flatMap((id) => [
        cache.get(id),
        cache.invalidate(id),
      ]),
      ...['12', null, [1, null], times(100_001, (id) => id)].map((ids) => cache.getMany(ids)),
      cache.invalidate(1, { queryRunner: {} }),
    ];
    expect(await Promise.all(calls.map((call) => call.catch(({ code }) => code)))).toEqual(
      calls.map(() => 'INVALID_ARGUMENT'),
    );
    await expect(cache.invalidate(1, { tx: {} })).rejects.toMatchObject({ code: 'NOT_IN_TRANSACTION' });
    expect(loads).toEqual([]);
  });
});

it.each(['0s', '1m'])(
  'gives each id its own value, beside large and damaged ones (stale: %s)',
  async (stale) => {
    const rows = { 1: 'a', 2: 'x'.repeat(20_000), 3: '+', 4: 'é\0', 5: 'y'.repeat(20_000) };
    const { cache, prefix, loads } = await fleet(rows, { nullTtl: '0s', stale });
    const ids = [1, 2, 9, 1, 3, 2, 4, 5];
    const expected = ids.map((id) => rows[id] ?? null);
    await cache.getMany(ids);
    const redis = redisClient();
    const key = (await entryKeys(redis, prefix)).find((name) => name.endsWith(':1'))!;
    expect(await cache.getMany(ids)).toEqual(expected);
    await redis.append(key, '\0\nj"intruder"');
    loads.length = 0;
    expect(await cache.getMany(ids)).toEqual(expected);
    expect(loads.sort()).toEqual([1, 9]);
  },
);
