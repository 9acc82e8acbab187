import { RedisCluster } from '../../scripts/servers/cluster.js';
import { newPrefix } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, newDatabase, owned, privateRedis, redisClient } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { redisWithClock } from './clock.js';
import { atOnce, duplicatesIn, inTurn, oneTo, serialApp, sorted } from './support.js';

const ORDER = { format: '{seq:8}' };

describe.each(DATABASES)('on $name, no number repeats', ({ newDatabase }) => {
  async function setUp(settings: string[] = []) {
    const redis = await privateRedis(settings);
    const { serials } = await serialApp({ database: await newDatabase(), redis: redis.url });
    return { redis, serial: serials.define('order', ORDER) };
  }

  function expectRising(before: string[], after: string[]) {
    expect(duplicatesIn([...before, ...after])).toBe(0);
    expect(sorted(after)[0]).toBeGreaterThan(sorted(before).at(-1)!);
  }

  it('after an old snapshot is restored', async () => {
    const { redis, serial } = await setUp();
    const before = await inTurn(serial, 100);
    const snapshot = await redis.snapshot();
    before.push(...(await atOnce(serial, 500)));
    await redis.restart(snapshot);
    expectRising(before, await atOnce(serial, 1000));
  });

  it('after FLUSHALL', async () => {
    const { redis, serial } = await setUp();
    const before = await atOnce(serial, 500);
    await redis.command('FLUSHALL');
    expectRising(before, await atOnce(serial, 1000));
  });

  it('after an eviction', async () => {
    const { redis, serial } = await setUp(['--maxmemory-policy', 'allkeys-lru']);
    const before = await atOnce(serial, 500);
    const client = redisClient(redis.url);
    await client.config('SET', 'maxmemory', '1');
    await eventually(async () => (await client.dbsize()) === 0);
    await client.config('SET', 'maxmemory', '0');
    expectRising(before, await atOnce(serial, 1000));
  });

  it('when a lagging replica is promoted, and one app stays on the old master', async () => {
    const master = await privateRedis(['--repl-diskless-sync-delay', '0']);
    const replica = await privateRedis(['--replicaof', '127.0.0.1', String(master.port)]);
    const shared = { database: await newDatabase(), prefix: newPrefix() };
    const old = (await serialApp({ ...shared, redis: master.url })).serials.define('order', ORDER);
    const numbers = await inTurn(old, 100);
    await eventually(async () => ((await replica.command('KEYS', '*:range:*')) as string[]).length > 0);
    await replica.command('REPLICAOF', 'NO', 'ONE');
    numbers.push(...(await atOnce(old, 500)));

    const promoted = (await serialApp({ ...shared, redis: replica.url })).serials.define('order', ORDER);
    numbers.push(...(await Promise.all([inTurn(old, 500), inTurn(promoted, 500)])).flat());
    expect(duplicatesIn(numbers)).toBe(0);
  });

  it('while Redis is down for two processes, or after they return to it by themselves', async () => {
    const redis = await privateRedis();
    const options = { database: await newDatabase(), prefix: newPrefix(), redis: redis.url, serial: ORDER };
    const workers = await Promise.all(
      [0, 1].map(() => startWorker(require.resolve('./serial.worker.ts'), { ...options, timeout: '200ms' })),
    );
    const take = async (count: number) =>
      (await Promise.all(workers.map((worker) => worker.call('take', count)))).flat();
    const numbers = await take(100);
    await redis.kill();
    numbers.push(...(await take(1000)));

    await redis.restart();
    await eventually(async () => {
      numbers.push(...(await take(1)));
      const [first, second] = [await workers[0].call('take', 1), await workers[1].call('take', 1)];
      numbers.push(...first, ...second);
      expect(await redis.command('KEYS', '*:range:*')).toHaveLength(1);
      expect(second[0] - first[0]).toBe(1);
    });
    numbers.push(...(await take(1000)));
    expect(duplicatesIn(numbers)).toBe(0);
  });

  it('or is skipped when the reply to a grant’s COMMIT is lost', async () => {
    const proxy = await faultProxy(await newDatabase());
    const serial = (await serialApp({ database: proxy.url })).serials.define('order', ORDER);
    const lost = proxy.loseReply(/COMMIT(?!TED)/);
    const numbers = await inTurn(serial, 100);
    await lost;
    expect(numbers.map(Number)).toEqual(oneTo(100));
  });
});

describe('an ordered serial', () => {
  it('counts each scope on a Cluster, with either durability', async () => {
    const cluster = await owned(RedisCluster.start());
    const { serials } = await serialApp({ database: await newDatabase(), address: cluster.address });
    for (const durability of ['store', 'redis'] as const) {
      const serial = serials.define(durability, { format: '{scope}-{seq:4}', durability });
      const counts = await Promise.all(times(20, (scope) => inTurn(serial, 12, { scope })));
      expect(counts.map((numbers) => numbers.at(-1))).toEqual(times(20, (scope) => `${scope}-0012`));
    }
    for (const server of cluster.servers)
      expect(await server.command('KEYS', '*:store:range:*')).not.toEqual([]);
  });

  it('goes on while Redis is frozen', async () => {
    const redis = await privateRedis();
    const { serials } = await serialApp({
      database: await newDatabase(),
      redis: redis.url,
      timeout: '200ms',
    });
    const serial = serials.define('order', { format: '{yyyy}{seq:6}', timeZone: 'UTC' });
    const ended = recordEvents('outage-ended');
    const numbers = await atOnce(serial, 100);
    redis.freeze();
    numbers.push(...(await atOnce(serial, 500)));
    redis.thaw();
    await eventually(() => ended.length > 0);
    numbers.push(...(await atOnce(serial, 500)));
    expect(duplicatesIn(numbers)).toBe(0);
  });

  it('skips nothing when Redis’s reply is lost', async () => {
    const proxy = await faultProxy(process.env.REDIS_URL!);
    const { serials } = await serialApp({ database: await newDatabase(), redis: proxy.url });
    const serial = serials.define('order', ORDER);
    const first = await serial.next();
    const lost = proxy.loseReply();
    const rest = await inTurn(serial, 3);
    await lost;
    expect([first, ...rest].map(Number)).toEqual(oneTo(4));
  });

  it('uses up its range while SQL is down, then refuses, then goes on with no gap', async () => {
    const proxy = await faultProxy(await newDatabase());
    const serial = (await serialApp({ database: proxy.url })).serials.define('order', ORDER);
    const numbers = [await serial.next()];
    proxy.refuse();
    numbers.push(...(await inTurn(serial, 9)));
    await expect(serial.next()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    proxy.restore();
    numbers.push(await eventually(() => serial.next()));
    expect(numbers.map(Number)).toEqual(oneTo(11));
  });

  it('skips fewer than 100 numbers when Redis is lost at one number a second', async () => {
    let now = Date.parse('2030-01-01');
    const { url, client, setClock } = await redisWithClock('2030-01-01');
    const { serials } = await serialApp({ database: await newDatabase(), redis: url });
    const serial = serials.define('order', ORDER);
    for (const seconds of [6, 30, 300]) {
      let last = 0;
      for (let second = 0; second < seconds; second++) {
        await setClock((now += 1000));
        last = Number(await serial.next());
      }
      await client.del(await client.keys('test-*'));
      expect(Number(await serial.next()) - last - 1).toBeLessThan(100);
    }
  });
});

describe("durability: 'redis'", () => {
  it.each(['ordered', 'segment', 'snowflake'])(
    'lets two %s serials share Redis with no SQL',
    async (mode) => {
      const prefix = newPrefix();
      const options = { mode, durability: 'redis', ...(mode !== 'snowflake' && ORDER) };
      const apps = [await serialApp({ prefix }), await serialApp({ prefix })];
      const takes = apps.map(({ serials }) => inTurn(serials.define('order', options), 300));
      expect(duplicatesIn((await Promise.all(takes)).flat())).toBe(0);
    },
  );

  it('goes on after a restart that kept the data, and refuses while Redis is down', async () => {
    const redis = await privateRedis();
    const { serials } = await serialApp({ redis: redis.url, timeout: '300ms' });
    const serial = serials.define('order', { ...ORDER, durability: 'redis' });
    await eventually(() => serial.next());
    const snapshot = await redis.snapshot();
    await redis.kill();
    await expect(serial.nextMany(1000)).rejects.toMatchObject({ code: 'REDIS_UNAVAILABLE' });
    await redis.restart(snapshot);
    expect(Number(await eventually(() => serial.next()))).toBeGreaterThan(10);
  });

  it('lets dated state expire, and keeps an undated counter for good', async () => {
    const prefix = newPrefix();
    const { serials } = await serialApp({ prefix });
    await serials.define('daily', { format: '{yyMMdd}{seq:4}', timeZone: 'UTC', durability: 'redis' }).next();
    await serials.define('plain', { ...ORDER, durability: 'redis' }).next();
    const client = redisClient();
    const ttls = async (pattern: string) =>
      Promise.all((await client.keys(`${prefix}:*:serial:${pattern}`)).map((key) => client.ttl(key)));
    expect((await ttls('daily:*')).map((seconds) => Math.round(seconds / 3600))).toEqual([48, 48, 48]);
    expect(await ttls('plain:row:*')).toEqual([-1]);
  });
});
