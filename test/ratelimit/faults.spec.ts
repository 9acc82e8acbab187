import { RateLimit, type RateLimitRule } from 'nestjs-redis-toolkit';
import { Buckets } from '../../src/ratelimit/buckets.js';
import { RedisCounts } from '../../src/ratelimit/redis-counts.js';
import { Refusals } from '../../src/ratelimit/refusals.js';
import { resultOf } from '../../src/ratelimit/verdict.js';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { faultProxy } from '../support/proxy.js';
import { privateRedis } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { admitted, ALGORITHMS, createLimiter, farFrom, untilRemembered } from './limiter.js';
import { guarded, serve } from './routes.js';

const once: RateLimitRule = { limit: 1, window: '1h' };

/** Stops the clock by which remembered refusals grow old, so that only a message can end them. */
function stopAgeing() {
  const now = performance.now();
  const clock = jest.spyOn(performance, 'now').mockReturnValue(now);
  return { advance: (millis: number) => clock.mockReturnValue(now + millis) };
}

afterEach(() => void jest.restoreAllMocks());

describe('refusals from memory', () => {
  test('a key over its limit costs Redis nothing, and a reset anywhere frees it everywhere', async () => {
    const { limiter, prefix } = await createLimiter();
    const elsewhere = await createLimiter({ prefix });
    stopAgeing();
    await untilRemembered(() => limiter.consume('a', once));
    const batches = recordEvents('batch');

    expect(await admitted(times(1000, () => limiter.consume('a', once)))).toBe(0);
    expect(batches).toEqual([]);

    await elsewhere.limiter.reset('a', once);
    await eventually(async () => (await limiter.consume('a', once)).allowed, 5000);
  });

  test('they do not refuse a higher limit or a lower cost', async () => {
    const { limiter } = await createLimiter();
    await untilRemembered(() => limiter.consume('a', { ...once, limit: 3, cost: 2 }));

    expect(await limiter.consume('a', { ...once, limit: 3 })).toMatchObject({ allowed: true });
    await untilRemembered(() => limiter.consume('a', { ...once, limit: 3 }));
    expect(await limiter.consume('a', { ...once, limit: 4 })).toMatchObject({ allowed: true });
  });

  test('they last a second at most, so a change that nobody announced is seen', async () => {
    const server = await privateRedis();
    const { limiter } = await createLimiter({ redis: server.url });
    const clock = stopAgeing();
    await untilRemembered(() => limiter.consume('a', once));
    await server.command('FLUSHALL');

    clock.advance(1001);

    expect(await limiter.consume('a', once)).toMatchObject({ allowed: true });
  });

  test('they stop when pub/sub is lost, and while it is denied', async () => {
    const server = await privateRedis();
    const { limiter } = await createLimiter({ redis: server.url });
    stopAgeing();
    await untilRemembered(() => limiter.consume('a', once));
    const refusals = recordEvents('ratelimit-refused');

    await server.command('ACL', 'SETUSER', 'default', 'resetchannels');
    await eventually(async () => {
      await limiter.consume('a', once);
      return refusals.at(-1)!.source === 'redis';
    }, 5000);

    for (let call = 0; call < 5; call++) await limiter.consume('a', once);
    expect(refusals.slice(-5).map(({ source }) => source)).toEqual(times(5, () => 'redis'));
    expect(await limiter.reset('a', once)).toBe(true);
  });

  test('a refusal that arrives after the news of its reset is not remembered', async () => {
    const { app } = await createLimiter();
    const refusals = new Refusals({ listen() {} } as never, 'freed');
    refusals.onStatus(true);
    const charge = app.get(Buckets).of(once).charge('a', 1, 1);
    const verdict = { charge, result: resultOf(charge, 0, 60_000, 60_000) };
    stopAgeing();

    const { version } = refusals;
    refusals.onMessage(charge.key);
    refusals.remember(verdict, version);
    expect(refusals.recall([charge])).toBeUndefined();

    refusals.remember(verdict, refusals.version);
    expect(refusals.recall([charge])).toHaveLength(1);
  });
});

test.each(ALGORITHMS)('%s: a late refund frees nothing that a later call has used', async (algorithm) => {
  const { app, limiter } = await createLimiter();
  const rule = { limit: 1, window: '300ms', algorithm } as const;
  const counts = new RedisCounts(app.get(RedisLayer), 'unheard');
  const [held] = await counts.charge([app.get(Buckets).of(rule).charge('a', 1, 1)], 'hold');
  const start = await eventually(async () => {
    const start = Date.now();
    expect((await limiter.consume('a', rule)).allowed).toBe(true);
    return start;
  });

  await counts.refund(held!);

  await eventually(async () => (await limiter.peek('a', rule)).allowed);
  expect(Date.now() - start).toBeGreaterThanOrEqual(299);
});

test('a call whose reply is lost is charged once', async () => {
  const proxy = await faultProxy(process.env.REDIS_URL!);
  const { limiter } = await createLimiter({ redis: proxy.url });
  const rule = { ...once, limit: 5 };
  await limiter.consume('a', rule);

  const lost = proxy.loseReply();
  expect(await limiter.consume('a', rule)).toMatchObject({ remaining: 3, degraded: false });

  await lost;
  expect(await limiter.peek('a', rule)).toMatchObject({ remaining: 3 });
});

describe('while Redis is unreachable', () => {
  async function cutOff() {
    const proxy = await faultProxy(process.env.REDIS_URL!);
    proxy.refuse();
    return { redis: proxy.url, timeout: '100ms' as const };
  }

  test('each process keeps a fixed window of its own, until a frozen Redis is back', async () => {
    const server = await privateRedis();
    const { limiter } = await createLimiter({ redis: server.url, timeout: '200ms' });
    const rule = { ...once, limit: 3 };

    server.freeze();
    expect(await admitted(times(10, () => limiter.consume('a', rule)))).toBe(3);
    expect(await limiter.consume('a', rule)).toMatchObject({ allowed: false, degraded: true });
    expect(await limiter.peek('b', rule)).toMatchObject({ allowed: true, remaining: 3, degraded: true });

    server.thaw();
    await eventually(async () => !(await limiter.consume('b', rule)).degraded);
  });

  test('windows end, blocks hold, resets work and several limits stay all or nothing', async () => {
    const { limiter } = await createLimiter(await cutOff());
    const brief = { limit: 1, window: '30ms' } as const;
    const blocking = { ...brief, block: '1h' } as const;

    await Promise.all(times(2, () => limiter.consume('a', { ...blocking, cost: 2 })));
    await limiter.consume('b', brief);
    await eventually(async () => (await limiter.consume('b', brief)).allowed);
    expect(await limiter.consume('a', blocking)).toMatchObject({ allowed: false });
    expect(await limiter.reset('a', blocking)).toBe(false);
    expect(await limiter.consume('a', blocking)).toMatchObject({ allowed: true });

    const both = [
      { key: 'c', ...once, limit: 5 },
      { key: farFrom('c'), ...once },
    ];
    expect(await admitted(times(3, () => limiter.consumeAll(both)))).toBe(1);
    expect(await limiter.peek('c', { ...once, limit: 5 })).toMatchObject({ remaining: 4 });
  });

  test('the windows in memory are bounded, and a busy key keeps its own', async () => {
    const { limiter } = await createLimiter(await cutOff());
    await Promise.all(['idle', 'busy'].map((key) => limiter.consume(key, once)));

    for (let round = 0; round < 51; round++) {
      await Promise.all(times(1000, (at) => limiter.consume(round * 1000 + at, once)));
      expect(await limiter.consume('busy', once)).toMatchObject({ allowed: false });
    }

    expect(await limiter.consume('idle', once)).toMatchObject({ allowed: true });
  });

  test('a guard follows its onOutage', async () => {
    const rules = ['local', 'allow', 'deny'] as const;
    const controllers = rules.map((onOutage) => guarded(onOutage, RateLimit(1, 600, { onOutage })));
    const { statuses } = await serve({ ...(await cutOff()), controllers });

    expect(await Promise.all(rules.map((rule) => statuses(2, `/${rule}`)))).toEqual([
      [200, 429],
      [200, 200],
      [503, 503],
    ]);
  });
});
