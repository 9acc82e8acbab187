import { RedisCaches } from 'nestjs-redis-toolkit';
import { createApp } from '../support/app.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { entryKeys, filterBuilds, fleet } from './source.js';

const real = times(1000, (id) => id);
const missing = times(1000, (id) => `missing-${id}`);
const rowsOf = (ids) => Object.fromEntries(ids.map((id) => [id, id]));

describe('the Bloom filter', () => {
  it('is built by one process, stops missing ids, and hides no real or added one', async () => {
    const built = filterBuilds();
    const ids = jest.fn(async function* () {
      yield* real;
    });
    const { cache, join, loads, rows, prefix } = await fleet(rowsOf(real), {
      bloom: { ids, capacity: 1000 },
    });
    const [, writer] = await Promise.all([join(), join({ bloom: undefined })]);
    await built();
    expect(await cache.getMany(missing)).toEqual(missing.map(() => null));
    expect(loads.length).toBeLessThan(15);
    expect(await entryKeys(redisClient(), prefix)).toHaveLength(loads.length);
    expect(await cache.getMany(real)).toEqual(real);

    for (const id of missing) rows.set(id, id);
    await Promise.all(missing.map((id) => writer.added(id)));
    expect(await cache.getMany(missing)).toEqual(missing);
    expect(ids).toHaveBeenCalledTimes(1);
  });

  it('lets everything through during its first build, and keeps ids that are added meanwhile', async () => {
    const [built, began, resumed] = [filterBuilds(), gate(), gate()];
    const ids = async () => (began.open(), await resumed.opened, [1]);
    const { cache, rows } = await fleet({ 1: 1, 2: 2 }, { bloom: { ids, capacity: 100 } });
    await began.opened;
    expect(await cache.get(2)).toBe(2);
    rows.set('3', 3).set('untold', 4);
    await cache.added(3);
    resumed.open();
    await built();
    expect(await cache.getMany([1, 3, 'untold'])).toEqual([1, 3, null]);
  });

  it('hides nothing when it is evicted, then one id is added', async () => {
    const built = filterBuilds();
    const { cache, prefix } = await fleet(rowsOf(real), { bloom: { ids: () => real, capacity: 1000 } });
    await built();
    const redis = redisClient();
    await redis.del(await redis.keys(`${prefix}:*:filter`));
    await cache.added(5);
    expect(await cache.getMany(real)).toEqual(real);
    await built();
  });

  it('hides nothing that was added after a snapshot that is restored', async () => {
    const [built, server] = [filterBuilds(), await privateRedis()];
    const ids = jest.fn().mockReturnValueOnce([1]).mockReturnValue(gate().opened);
    const { cache, rows, join } = await fleet(
      { 1: 1 },
      { bloom: { ids, capacity: 100 } },
      { redis: server.url },
    );
    await built();
    const snapshot = await server.snapshot();
    rows.set('2', 2);
    await cache.added(2);
    await server.restart(snapshot);
    expect(await (await join()).get(2)).toBe(2);
  });

  it('hides no row of any lane after invalidateMany or a clear', async () => {
    const built = filterBuilds();
    const ids = jest.fn().mockReturnValueOnce([]).mockReturnValue(gate().opened);
    const { cache } = await fleet(rowsOf([...real, ...missing]), { bloom: { ids, capacity: 1000 } });
    await built();
    await Promise.all([cache.invalidateTag('other'), cache.invalidateMany(real)]);
    expect(await cache.getMany(real)).toEqual(real);
    await cache.clear();
    expect(await cache.getMany(missing)).toEqual(missing);
  });

  it('takes few ids in one script, also from a process that has not defined the cache', async () => {
    const bloom = { ids: () => [], capacity: 1000 };
    const { cache, prefix } = await fleet({}, { bloom });
    const writer = (await createApp({ prefix })).get(RedisCaches).writesTo('thing');
    const batches = recordEvents('batch');
    await cache.invalidateMany(times(1024, (id) => id));
    await writer.invalidateMany(times(1024, (id) => id));
    expect(batches.filter(({ script }) => script === 'cache/invalidate')).toHaveLength(64);
  });

  it('throws away a build that a clear overtook', async () => {
    const [built, began, resumed] = [filterBuilds(), gate(), gate()];
    const ids = jest
      .fn(() => [1, 2])
      .mockImplementationOnce((async () => (began.open(), await resumed.opened, [1])) as never);
    const { cache } = await fleet({ 1: 1, 2: 2 }, { bloom: { ids, capacity: 100 } });
    await began.opened;
    await cache.clear();
    resumed.open();
    await built();
    expect(await cache.get(2)).toBe(2);
  });

  it('finds a row that it was never told of at the next rebuild, and reports too many ids', async () => {
    const [built, overfull] = [filterBuilds(), recordEvents('cache-filter-overfull')];
    const bloom = { ids: () => [...rows.keys()], capacity: 1, rebuildEvery: '1s' };
    const { cache, rows } = await fleet({ 1: 1 }, { bloom });
    await built();
    rows.set('2', 2);
    await built();
    expect(await cache.get(2)).toBe(2);
    expect(overfull[0]).toEqual({ cache: 'thing', ids: 2, capacity: 1 });
  });

  it('reports a scan that fails, and installs none of it', async () => {
    const failures = recordEvents('background-failed');
    const { cache } = await fleet({ 1: 1, 2: 2 }, { bloom: { ids: () => [1, { id: 2 }], capacity: 100 } });
    await eventually(() => expect(String(failures[0]!.error)).toMatch(/each of bloom.ids must be/));
    expect(await cache.getMany([1, 2])).toEqual([1, 2]);
  });
});
