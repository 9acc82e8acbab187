import { faultProxy } from '../support/proxy.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { entryKeys, fleet } from './source.js';

async function behindProxy(rows, options = {}, timeout = '200ms') {
  const proxy = await faultProxy(process.env.REDIS_URL!);
  const all = await fleet(rows, options);
  return { ...all, proxy, healthy: all.cache, cache: await all.join({}, { redis: proxy.url, timeout }) };
}

describe('when Redis is unreachable', () => {
  it('loads each id once for all concurrent readers', async () => {
    const { cache, proxy, loads } = await behindProxy({ 1: 'a', 2: 'b' });
    proxy.refuse();
    await cache.get('a read that meets the outage');
    expect(await Promise.all(times(100, (at) => cache.get(1 + (at % 2))))).toEqual(
      times(100, (at) => 'ab'[at % 2]),
    );
    expect(loads.slice(1)).toEqual([1, 2]);
  });

  it('does not let a read join a load that began before it', async () => {
    const { cache, healthy, proxy, rows, loads, holdNextLoad } = await behindProxy({ 1: 'old' });
    proxy.refuse();
    const slow = holdNextLoad();
    const early = cache.get(1);
    await slow.began;
    rows.set('1', 'new');
    await healthy.invalidate(1);
    const late = Promise.all(times(10, () => cache.get(1)));
    await cache.get(2);
    slow.resume();
    expect([await early, await late, loads]).toEqual(['old', times(10, () => 'new'), [1, 2, 1]]);
  });

  it('serves from the local tier what it loads', async () => {
    const { cache, proxy, loads } = await behindProxy({ 1: 'a' }, { local: { ttl: '10m' } });
    proxy.refuse();
    await cache.get(0);
    expect([await cache.get(1), await cache.get(1), loads]).toEqual(['a', 'a', [0, 1]]);
  });

  it.each([
    ['a few invalidations', 1, 'kept'],
    ['more invalidations than it remembers, as a clear', 20_000, 'changed'],
  ])('rejects and retries %s', async (_, count, untouched) => {
    const ended = recordEvents('outage-ended');
    const { cache, healthy, proxy, rows } = await behindProxy({ 0: 'old', other: 'kept' }, {}, '500ms');
    await healthy.getMany([0, 'other']);
    rows.set('0', 'new').set('other', 'changed');
    proxy.refuse();
    await cache.get('a read that meets the outage');
    await expect(cache.invalidateMany(times(count, (id) => id))).rejects.toMatchObject({
      code: 'REDIS_UNAVAILABLE',
    });
    proxy.restore();
    while (ended.length === 0) await new Promise(setImmediate);
    expect(await cache.get(0)).toBe('new');
    await eventually(async () => expect(await healthy.getMany([0, 'other'])).toEqual(['new', untouched]));
  });

  it("serves no id's old value while it still owes Redis a tag's invalidation", async () => {
    const ended = recordEvents('outage-ended');
    const ids = times(20, String);
    const old = Object.fromEntries(ids.map((id) => [id, 'old']));
    const { cache, healthy, proxy, rows, prefix } = await behindProxy(old, { tags: () => ['all'] }, '500ms');
    await healthy.getMany(ids);
    await entryKeys(redisClient(), prefix);
    for (const id of ids) rows.set(id, 'new');
    proxy.refuse();
    await cache.get('a read that meets the outage');
    await expect(cache.invalidateTag('all')).rejects.toMatchObject({ code: 'REDIS_UNAVAILABLE' });
    proxy.restore();
    while (ended.length === 0) await new Promise(setImmediate);
    expect(await cache.getMany(ids)).toEqual(ids.map(() => 'new'));
  });
});

describe('when Redis forgets or repeats', () => {
  it('does not bring back an invalidated value with an old snapshot', async () => {
    const server = await privateRedis();
    const { cache, rows, prefix } = await fleet({ 1: 'old' }, {}, { redis: server.url });
    await cache.get(1);
    const redis = redisClient(server.url);
    await eventually(async () => (await entryKeys(redis, prefix)).length === 1);
    const snapshot = await server.snapshot();
    rows.set('1', 'new');
    await cache.invalidate(1);
    await server.restart(snapshot);
    expect(await cache.get(1)).toBe('new');
  });

  it('still finds an entry when the reply that carries it is lost', async () => {
    const server = await privateRedis();
    const proxy = await faultProxy(server.url);
    const { cache, rows, prefix } = await fleet({ 1: 'old' }, {}, { redis: proxy.url, timeout: '10s' });
    await cache.get(1);
    const redis = redisClient(server.url);
    await entryKeys(redis, prefix);
    rows.set('1', 'new');
    const lost = proxy.loseReply(/mget/);
    expect(await cache.get(1)).toBe('old');
    await lost;
  });

  it('repeats on a new master an invalidation that only the old one got', async () => {
    const server = await privateRedis();
    const proxy = await faultProxy(server.url);
    const { cache: reader, join, rows } = await fleet({ 1: 'old' }, {}, { redis: server.url });
    await (await join({}, { redis: proxy.url })).invalidate(1);
    proxy.refuse();
    // Stands for a reader that switched masters, and loaded, before the write.
    await server.restart();
    await reader.get(1);
    rows.set('1', 'new');
    expect(await reader.get(1)).toBe('old');
    proxy.restore();
    await eventually(async () => (await reader.get(1)) === 'new');
  });

  it('keeps its lease when the reply that grants it is lost', async () => {
    const { cache, healthy, proxy, loads } = await behindProxy({ 1: 'a' }, {}, '10s');
    await cache.get(0);
    const lost = proxy.loseReply(/:l:1\r/);
    expect([await cache.get(1), await healthy.get(1), loads]).toEqual(['a', 'a', [0, 1]]);
    await lost;
  });

  it('does not bring back a revoked lease with a claim that arrives late', async () => {
    const { cache, healthy, proxy, rows, holdNextLoad, prefix } = await behindProxy({ 1: 'old' }, {}, '10s');
    await cache.get(0);
    const [delayed, slow] = [proxy.delayRequest(/:l:1\r/), holdNextLoad()];
    const early = cache.get(1);
    await slow.began;
    rows.set('1', 'new');
    await healthy.invalidate(1);
    await (
      await delayed
    )();
    slow.resume();
    await early;
    await cache.get(0);
    expect(await redisClient().keys(`${prefix}:*:e:1`)).toEqual([]);
  });
});
