import { Injectable } from '@nestjs/common';
import fc from 'fast-check';
import {
  getCounterToken,
  InjectCounter,
  RedisCounters,
  RedisToolkitModule,
  type Counter,
} from 'nestjs-redis-toolkit';
import { createApp } from '../support/app.js';
import { DATABASES, newDatabase, redisClient } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { MemoryStore } from './memory-store.js';
import { setUp } from './setup.js';

const BACKENDS = [
  ...DATABASES.map(({ name, newDatabase }) => ({
    name,
    start: async (options = {}) => setUp({ database: await newDatabase() }, options),
  })),
  { name: "the user's store", start: (options = {}) => setUp({}, { store: new MemoryStore(), ...options }) },
  { name: 'Redis alone', start: (options = {}) => setUp({}, { durability: 'redis', ...options }) },
];

describe.each(BACKENDS)('on $name', ({ start }) => {
  it('gives the same totals before and after a flush, for any amounts and ids', async () => {
    const { views } = await start();
    const ids = [
      'a',
      'A',
      'a ',
      '7',
      '07',
      '__proto__',
      '{x}',
      '?\'\\"$1,',
      '文章😀',
      'NULL',
      'x'.repeat(512),
    ];
    const expected = ids.map(() => 0);
    const step = fc.tuple(fc.nat(ids.length - 1), fc.oneof(fc.integer(), fc.constantFrom(0, 1, 1e13, -1e13)));
    await fc.assert(
      fc.asyncProperty(fc.array(step, { maxLength: 60 }), fc.boolean(), async (steps, flush) => {
        await Promise.all(steps.map(([at, amount]) => views.increment(ids[at]!, amount)));
        for (const [at, amount] of steps) expected[at]! += amount;
        if (flush) await views.flush();
        expect(await views.getMany(ids)).toEqual(expected);
      }),
      { seed: 7, numRuns: 15, endOnFailure: true },
    );
    await Promise.all([views.increment(8), views.increment('8'), views.increment(8n, { amount: 5 })]);
    expect(await views.getMany([8, 'never', '8'])).toEqual([7, 0, 7]);
    expect(await views.getMany([])).toEqual([]);
  });

  it('reads more ids than one query takes, flushed or not', async () => {
    const { views } = await start();
    const ids = times(1700, (id) => id);
    await Promise.all(ids.map((id) => views.increment(id, id)));
    await views.flush();
    await Promise.all(ids.map((id) => views.increment(id)));
    expect(await views.getMany(ids)).toEqual(ids.map((id) => id + 1));
  });

  it('ranks ids by their totals, flushed or not', async () => {
    const { views } = await start();
    await Promise.all(times(40, (id) => views.increment(id, id)));
    await views.flush();
    await Promise.all([views.increment(3, 100), views.increment(39, -39)]);
    expect(await views.top(3)).toEqual([
      { id: '3', total: 103 },
      { id: '38', total: 38 },
      { id: '37', total: 37 },
    ]);
    expect(await views.top(0)).toEqual([]);
  });

  it('keeps 16-digit totals exact, and never gives a rounded one', async () => {
    const { views } = await start();
    await Promise.all([views.increment('big'), ...times(900, () => views.increment('big', 1e13))]);
    expect(await views.get('big')).toBe(9e15 + 1);
    await expect(views.increment('big', 1e13).then(() => views.get('big'))).rejects.toMatchObject({
      code: 'COUNT_TOO_LARGE',
    });
  });
});

describe.each(BACKENDS.slice(2))('visitors on $name', ({ start }) => {
  it('counts a visitor once for each id', async () => {
    const { views } = await start();
    const first = await Promise.all(times(50, () => views.increment('a', { visitor: 'b:c', amount: 2 })));
    expect(first.filter(Boolean)).toHaveLength(1);
    expect(await views.increment('a', { visitor: 'b:c' })).toBe(false);
    expect(await views.increment('a:b', { visitor: 'c' })).toBe(true);
    expect(await views.increment('a', { visitor: 'd' })).toBe(true);
    expect(await views.getMany(['a', 'a:b'])).toEqual([3, 1]);
  });

  it('counts a visitor again when the window has passed, however often they came meanwhile', async () => {
    const { views } = await start({ visitorWindow: '100ms' });
    await views.increment('a', { visitor: 1 });
    await eventually(() => views.increment('a', { visitor: 1 }));
    expect(await views.get('a')).toBe(2);
  });
});

it('merges concurrent increments, spreads only hot ids, and shows every shard to every process', async () => {
  const store = new MemoryStore();
  const { views, shared } = await setUp({}, { store });
  const other = await setUp(shared, { store });
  const batches = recordEvents<{ script: string }>('batch');
  for (let round = 0; round < 6; round++) {
    await Promise.all([views.increment('cold'), ...times(20, () => views.increment('hot'))]);
  }
  expect(batches.filter(({ script }) => script === 'counter/increment')).toHaveLength(6);

  const redis = redisClient();
  const keys = await redis.keys(`${shared.prefix}:*:open:`);
  const shardsWith = async (id: string) =>
    (await Promise.all(keys.map((key) => redis.hexists(key, id)))).filter(Boolean).length;
  expect([await shardsWith('cold'), await shardsWith('hot')]).toEqual([1, 4]);
  expect(await other.views.getMany(['cold', 'hot'])).toEqual([6, 120]);

  await views.increment('hot', { visitor: 'v' });
  expect(await other.views.increment('hot', { visitor: 'v' })).toBe(false);
  await other.views.flush();
  expect(store.totals.get('hot')).toBe(121n);
});

it('refuses bad arguments by name, and changes nothing', async () => {
  const { views } = await setUp({}, { store: new MemoryStore() });
  const loose = views as unknown as Record<keyof Counter, (...args: unknown[]) => Promise<unknown>>;
  const calls: [Promise<unknown>, RegExp][] = [
    ...[1.5, NaN, '5', null, 1e14, 5n].map((amount): [Promise<unknown>, RegExp] => [
      loose.increment('a', amount),
      /amount must be a whole number/,
    ]),
    [loose.increment(undefined), /id must be/],
    [loose.increment(''), /id must be/],
    [loose.increment('a', { by: 5 }), /only amount, visitor; got { by: 5 }/],
    [loose.increment('a', { visitor: '' }), /visitor must be/],
    [loose.get({}), /id must be/],
    [loose.getMany('a'), /must be an array/],
    [loose.top(1001), /from 0 to 1000/],
    [loose.top('10'), /from 0 to 1000/],
    [loose.record({ id: 'a' }), /eventId must be/],
    [loose.record('a'), /record takes/],
    [loose.record({ id: 'a', eventId: 1, tx: {} }), /record takes/],
  ];
  await Promise.all(
    calls.map(([call, message]) =>
      expect(call).rejects.toMatchObject({
        code: 'INVALID_ARGUMENT',
        message: expect.stringMatching(message),
      }),
    ),
  );
  expect(await views.get('a')).toBe(0);
});

it('refuses a definition with no store or with bad options', async () => {
  const counters = (await createApp()).get(RedisCounters);
  const store = new MemoryStore();
  const column = { entity: 'Article', property: 'views' };
  expect(() => counters.define('a')).toThrow(/needs a store/);
  expect(() => counters.define('a', { store, flushEvery: 5 as never })).toThrow(
    /flushEvery must be a duration/,
  );
  expect(() => counters.define('a', { store: {} as never })).toThrow(/add, read and top/);
  expect(() => counters.define('a', { store, column })).toThrow(/column needs the TypeORM store/);
  expect(() => counters.define('a', { store, durability: 'redis' })).toThrow(/neither store nor column/);
});

it('injects a declared counter, and keeps counters apart', async () => {
  @Injectable()
  class Articles {
    constructor(@InjectCounter('views') readonly views: Counter) {}
  }
  const app = await createApp({
    database: await newDatabase(),
    imports: [RedisToolkitModule.forFeature({ counters: { views: {}, likes: {} } })],
    providers: [Articles],
  });
  const [{ views }, likes] = [app.get(Articles), app.get<Counter>(getCounterToken('likes'))];
  await Promise.all([views.increment(1, 2), likes.increment(1, 5)]);
  await views.flush();
  expect([await views.get(1), await likes.get(1)]).toEqual([2, 5]);
  expect(await likes.top(5)).toEqual([{ id: '1', total: 5 }]);
});
