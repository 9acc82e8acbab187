import { faultProxy } from '../support/proxy.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, recordEvents } from '../support/wait.js';
import { fleet } from './source.js';

const FOR_EVER = { local: { ttl: '10m' } };

/** Waits until the cache listens for invalidations and holds id 1 in memory. */
async function settle(cache, prefix, url?) {
  const [reads, redis] = [recordEvents('cache-read'), redisClient(url)];
  await cache.get(1);
  await eventually(async () => ((await redis.pubsub('CHANNELS', `${prefix}:*`)) as string[]).length > 0);
  await eventually(
    async () => (
      await cache.get('a round trip ' + reads.length),
      await cache.get(1),
      reads.at(-1)!.source === 'local'
    ),
  );
}

describe('the local tier', () => {
  it('gives each caller a deep copy', async () => {
    const make = () => ({ list: [{ at: new Date(1) }] });
    const { cache, prefix } = await fleet({ 1: make() }, FOR_EVER);
    await settle(cache, prefix);
    const mine = await cache.get(1);
    mine.list[0].at.setTime(2);
    mine.list.push(3);
    expect(await cache.getMany([1])).toEqual([make()]);
  });

  it.each(['invalidate', 'invalidateTag', 'clear'])(
    'follows %s at once here, and by message elsewhere',
    async (call) => {
      const { cache, join, rows, prefix } = await fleet({ 1: 'old' }, { ...FOR_EVER, tags: () => [1] });
      const other = await join();
      for (const each of [other, cache]) await settle(each, prefix);
      rows.set('1', 'new');
      await cache[call](call === 'clear' ? undefined : 1);
      expect(await cache.get(1)).toBe('new');
      await eventually(async () => (await other.get(1)) === 'new');
    },
  );

  it('follows its own invalidation without any message', async () => {
    const server = await privateRedis();
    await server.command('ACL', 'SETUSER', 'default', 'resetchannels');
    const { cache, rows } = await fleet({ 1: 'old' }, FOR_EVER, { redis: server.url });
    await cache.get(1);
    rows.set('1', 'new');
    expect(await cache.get(1)).toBe('old');
    await cache.invalidate(1);
    expect(await cache.get(1)).toBe('new');
  });

  it('does not keep a value that an invalidation overtook', async () => {
    const { cache, rows, holdNextLoad, prefix } = await fleet({ 2: 'old' }, FOR_EVER);
    await settle(cache, prefix);
    const slow = holdNextLoad();
    const early = cache.get(2);
    await slow.began;
    rows.set('2', 'new');
    await cache.invalidate(2);
    await cache.get('a round trip, which lets the message arrive');
    slow.resume();
    expect([await early, await cache.get(2)]).toEqual(['old', 'new']);
  });

  it('drops its entries when the channel reconnects', async () => {
    const proxy = await faultProxy(process.env.REDIS_URL!);
    const { cache: writer, join, rows, prefix } = await fleet({ 1: 'old' });
    const reader = await join(FOR_EVER, { redis: proxy.url });
    await settle(reader, prefix);
    proxy.refuse();
    rows.set('1', 'new');
    await writer.invalidate(1);
    proxy.restore();
    await eventually(async () => (await reader.get(1)) === 'new');
  });

  it('lags no more than its ttl when the connection goes silent', async () => {
    const proxy = await faultProxy(process.env.REDIS_URL!);
    const { cache: writer, join, rows, prefix } = await fleet({ 1: 'old' });
    const reader = await join({ local: { ttl: '300ms' } }, { redis: proxy.url, timeout: '200ms' });
    await settle(reader, prefix);
    proxy.silence();
    rows.set('1', 'new');
    await writer.invalidate(1);
    const bound = performance.now() + 300;
    await eventually(() => performance.now() > bound);
    expect(await reader.get(1)).toBe('new');
  });
});
