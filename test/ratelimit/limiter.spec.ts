import fc from 'fast-check';
import type { RateLimitRule } from 'nestjs-redis-toolkit';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { owned, privateRedis, redisClient } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { admitted, ALGORITHMS, createLimiter, farFrom } from './limiter.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

describe.each(ALGORITHMS)('%s', (algorithm) => {
  const daily = (limit: number, more = {}): RateLimitRule => ({ limit, window: '1d', algorithm, ...more });

  test('concurrent calls admit exactly the limit, and each learns what is left', async () => {
    const { limiter } = await createLimiter();

    const results = await Promise.all(times(100, () => limiter.consume('a', daily(40))));

    const [allowed, refused] = [true, false].map((kind) =>
      results.filter((result) => result.allowed === kind),
    );
    expect(allowed!.map(({ remaining }) => remaining).sort((a, b) => a - b)).toEqual(times(40, (at) => at));
    for (const { remaining, retryAfterMs, resetMs } of refused!) {
      expect(remaining).toBe(0);
      expect(retryAfterMs).toBeGreaterThan(DAY / 40 - 60_000);
      expect(resetMs).toBeGreaterThanOrEqual(retryAfterMs);
      expect(resetMs).toBeLessThanOrEqual(DAY);
    }
  });

  test('any run of costs, peeks and resets on two limits matches a plain count', async () => {
    const { limiter } = await createLimiter();
    const steps = fc.array(
      fc.record({
        verb: fc.constantFrom('consume', 'consume', 'both', 'both', 'peek', 'reset'),
        cost: fc.nat(7),
      }),
      { minLength: 10, maxLength: 25 },
    );
    let run = 0;
    const property = fc.asyncProperty(steps, async (script) => {
      const key = `key-${run++}`;
      const other = {
        key: run % 2 ? key : farFrom(key),
        ...daily(9, { bucket: `other-${run}`, window: '1y' }),
      };
      let [left, otherLeft] = [6, 9];
      for (const { verb, cost } of script) {
        const rule = daily(6, { cost, window: '1y' });
        if (verb === 'reset') {
          await limiter.reset(key, rule);
          left = 6;
        } else if (verb === 'both') {
          const allowed = cost <= left && cost <= otherLeft;
          expect(
            await limiter.consumeAll([
              { key, ...rule },
              { ...other, cost },
            ]),
          ).toMatchObject({ allowed });
          if (allowed) [left, otherLeft] = [left - cost, otherLeft - cost];
        } else {
          const allowed = cost <= left;
          if (allowed && verb === 'consume') left -= cost;
          expect(await limiter[verb](key, rule)).toMatchObject({ allowed, remaining: left, limit: 6 });
        }
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 30 });
  });

  test('a refused key is allowed again, but not before its wait is over', async () => {
    const { limiter } = await createLimiter();
    const rule = { limit: 2, window: '200ms', algorithm } as const;
    const { at, retryAfterMs } = (await eventually(async () => {
      const at = Date.now();
      const result = (await Promise.all(times(3, () => limiter.consume('a', rule))))[2]!;
      return !result.allowed && { at, ...result };
    })) as { at: number; retryAfterMs: number };

    await eventually(async () => (await limiter.consume('a', rule)).allowed);

    expect(retryAfterMs).toBeLessThanOrEqual(200);
    expect(Date.now() - at).toBeGreaterThanOrEqual(retryAfterMs - 2);
  });

  test('a block outlasts the window, is not extended by calls, and ends with a reset', async () => {
    const { limiter } = await createLimiter();
    const plain = { limit: 1, window: '50ms', algorithm } as const;
    const rule = { ...plain, block: '1h' } as const;
    expect(await admitted(times(2, () => limiter.consume('a', rule)))).toBeLessThan(2);

    await eventually(async () => (await limiter.peek('a', plain)).allowed);

    const result = await limiter.consume('a', rule);
    expect(result).toMatchObject({ allowed: false, remaining: 0 });
    expect(result.retryAfterMs).toBeGreaterThan(3_500_000);
    expect(result.retryAfterMs).toBeLessThan(3_600_000);
    await limiter.reset('a', rule);
    expect(await limiter.consume('a', rule)).toMatchObject({ allowed: true });
  });

  test('a short block gives no early allowance, and a peek starts no block', async () => {
    const { limiter } = await createLimiter();
    await limiter.consume('a', daily(1));

    expect((await limiter.peek('a', daily(1, { block: '1y' }))).retryAfterMs).toBeLessThanOrEqual(DAY);
    expect((await limiter.consume('a', daily(1, { block: '1ms' }))).retryAfterMs).toBeGreaterThan(
      DAY - 60_000,
    );
  });

  test('15-digit amounts are exact, and a limit of 0 refuses', async () => {
    const { limiter } = await createLimiter();
    const limit = 999_999_999_999_999;
    // A token bucket of this size refills too fast to hold still.
    if (algorithm !== 'token-bucket') {
      expect(await limiter.consume('a', daily(limit, { cost: limit - 2 }))).toMatchObject({ remaining: 2 });
      expect(await limiter.consume('a', daily(limit, { cost: 3 }))).toMatchObject({
        allowed: false,
        remaining: 2,
      });
    }
    expect(await limiter.consume('b', daily(limit))).toMatchObject({ allowed: true, remaining: limit - 1 });
    expect(await limiter.consume('c', daily(0))).toMatchObject({ allowed: false, retryAfterMs: DAY });
  });
});

test('a sliding window never admits more than its limit in any span of its length', async () => {
  const { limiter } = await createLimiter();
  const rule = { limit: 4, window: '150ms', algorithm: 'sliding-window' } as const;
  const spans: { from: number; to: number }[] = [];
  const call = async () => {
    const from = Date.now();
    if ((await limiter.consume('a', rule)).allowed) spans.push({ from, to: Date.now() });
  };

  // One early call and then a flood is what lets a fixed window admit almost double.
  await call();
  await eventually(async () => (await limiter.peek('a', rule)).resetMs < 70);
  while (spans.length < 13) await call();

  for (let at = 4; at < spans.length; at++)
    expect(spans[at]!.to - spans[at - 4]!.from).toBeGreaterThanOrEqual(150);
});

test('a token bucket gives one token back at a time', async () => {
  const { limiter } = await createLimiter();
  const rule = { limit: 36_000, window: '1h', algorithm: 'token-bucket' } as const;
  const start = Date.now();
  await limiter.consume('a', { ...rule, cost: rule.limit });

  const { remaining } = await eventually(async () => {
    const result = await limiter.consume('a', rule);
    expect(result.allowed).toBe(true);
    return result;
  });

  expect(remaining + 1).toBeLessThanOrEqual((Date.now() - start) / 100);
});

test('windows, algorithms, buckets and prefixes count apart, and 7 is the same key as "7"', async () => {
  const [{ limiter }, other] = [await createLimiter(), await createLimiter()];
  const rule = { limit: 1, window: '1h' } as const;
  const rules = [
    {},
    { window: '2h' },
    { algorithm: 'token-bucket' },
    { bucket: 'a' },
    { bucket: 'a:f3600000' },
  ] as const;

  for (const more of rules)
    expect(await limiter.consume(7, { ...rule, ...more })).toMatchObject({ allowed: true });
  expect(await other.limiter.consume(7, rule)).toMatchObject({ allowed: true });
  expect(await limiter.consume('7', { ...rule, window: '60m' })).toMatchObject({ allowed: false });
});

test('of several limits, the result is the longest refusal or else the least left', async () => {
  const { limiter } = await createLimiter();
  const rules: RateLimitRule[] = [
    { limit: 5, window: '1h' },
    { limit: 1, window: '2h' },
    { limit: 1, window: '1d' },
  ];

  expect(await limiter.consume('a', rules)).toMatchObject({ allowed: true, limit: 1, remaining: 0 });
  expect((await limiter.consume('a', rules)).retryAfterMs).toBeGreaterThan(DAY - 60_000);
  expect(await limiter.peek('a', rules[0]!)).toMatchObject({ remaining: 4 });
});

test('long and odd keys stay apart, and every key in Redis is short and expires', async () => {
  const server = await privateRedis();
  const { limiter } = await createLimiter({ redis: server.url });
  const long = 'x'.repeat(1_000_000);
  const keys = [
    `${long}a`,
    `${long}b`,
    '\ud800',
    '\ud801',
    '\ufffd',
    'a\0b',
    '{a}',
    '}{',
    "'\r\n",
    '__proto__',
    'A',
    'a',
    'a ',
  ];
  keys.push('00:1a:2b:ff:fe:3c:4d:5e', '00:1a:2b:ff:fe:3c:4d:5f', '2027:01:02', 'fe80::1%eth0');
  const rules = ALGORITHMS.map((algorithm) => ({ limit: 1, window: '1h', block: '1h', algorithm }) as const);

  expect(await admitted(keys.map((key) => limiter.consume(key, rules)))).toBe(keys.length);
  expect(await admitted(keys.map((key) => limiter.consume(key, rules)))).toBe(0);

  const redis = redisClient(server.url);
  const stored = await redis.keys('*:ratelimit:*');
  expect(stored).toHaveLength(keys.length * 6);
  for (const key of stored) {
    expect(key.length).toBeLessThan(200);
    expect(await redis.pttl(key)).toBeGreaterThan(0);
  }
});

test('the stored format stays as released', async () => {
  const server = await privateRedis();
  const { limiter } = await createLimiter({ redis: server.url, prefix: 'shop' });
  const rules = ALGORITHMS.map(
    (algorithm) => ({ bucket: 'login', limit: 9, window: '1h', algorithm }) as const,
  );

  await limiter.consume('ann', rules);

  const redis = redisClient(server.url);
  expect((await redis.keys('*:ratelimit:*')).sort()).toEqual(
    ['f', 's', 't'].map((kind) => `shop:v1:{3r}:ratelimit:login:${kind}3600000:ann`),
  );
  const stateOf = (kind: string) => redis.getBuffer(`shop:v1:{3r}:ratelimit:login:${kind}3600000:ann`);
  const doubles = (state: Buffer | null) => times(state!.length / 8, (at) => state!.readDoubleLE(at * 8));
  const aboutNow = expect.closeTo(Date.now(), -5);
  expect(String(await stateOf('f'))).toBe('1');
  expect(doubles(await stateOf('s'))).toEqual([1, aboutNow, 1]);
  expect(doubles(await stateOf('t'))).toEqual([3_600_000, aboutNow, 9]);
});

test('a sliding window of many slices drops the old, waits for the right one, and refunds its own', async () => {
  const server = await privateRedis();
  const { limiter } = await createLimiter({ redis: server.url, prefix: 'shop' });
  const rule = { limit: 10, window: '20h', algorithm: 'sliding-window' } as const;
  const hoursAgo = (hours: number) => Date.now() - hours * HOUR;
  const state = Float64Array.of(16, hoursAgo(21), 7, hoursAgo(15), 2, hoursAgo(9), 3, hoursAgo(4), 4);
  await redisClient(server.url).set('shop:v1:{3r}:ratelimit::s72000000:ann', Buffer.from(state.buffer));
  const hoursUntil = async (cost: number) =>
    Math.round((await limiter.peek('ann', { ...rule, cost })).retryAfterMs / HOUR);

  const refunded = await limiter.consumeAll([
    { key: 'ann', ...rule },
    { key: farFrom('ann'), ...rule, limit: 0 },
  ]);

  expect(refunded.allowed).toBe(false);
  expect(await Promise.all([1, 2, 3, 4, 6, 7].map(hoursUntil))).toEqual([0, 5, 5, 11, 11, 16]);
  expect(await limiter.consume('ann', rule)).toMatchObject({ allowed: true, remaining: 0 });
  expect(await Promise.all([1, 9, 10].map(hoursUntil))).toEqual([5, 16, 20]);
});

test.each(['sliding-window', 'token-bucket'] as const)(
  '%s: a state outlives its last call by a whole window',
  async (algorithm) => {
    const server = await privateRedis();
    const { limiter } = await createLimiter({ redis: server.url, prefix: 'shop' });
    const redis = redisClient(server.url);
    const key = `shop:v1:{3r}:ratelimit::${algorithm[0]}1000:ann`;

    for (const until = Date.now() + 150; Date.now() < until;) {
      const calledAt = Date.now();
      await limiter.consume('ann', { limit: 1e6, window: '1s', algorithm });
      const expiresAt = await redis.pexpiretime(key);
      // On a stalled machine it may really have expired.
      if (Date.now() < calledAt + 1000) expect(expiresAt).toBeGreaterThanOrEqual(calledAt + 1000);
    }
  },
);

test.each([1, 99])('a counter at %i with no expiry is repaired by the next call', async (used) => {
  const server = await privateRedis();
  const { limiter } = await createLimiter({ redis: server.url });
  const redis = redisClient(server.url);
  await limiter.consume('a', { limit: 5, window: '1h' });
  const [key] = await redis.keys('*:ratelimit:*');
  await redis.set(key!, used);

  await limiter.consume('a', { limit: 5, window: '1h' });

  expect(await redis.pttl(key!)).toBeGreaterThan(3_500_000);
});

test('a counter that would outlast its window, as when the clock steps back, is cut to one window', async () => {
  const server = await privateRedis();
  const { limiter } = await createLimiter({ redis: server.url });
  const redis = redisClient(server.url);
  await limiter.consume('a', { limit: 5, window: '1h' });
  const [key] = await redis.keys('*:ratelimit:*');
  await redis.pexpire(key!, 3_700_000);

  const result = await limiter.consume('a', { limit: 5, window: '1h' });

  expect(result).toMatchObject({ remaining: 3, resetMs: 3_600_000 });
});

test('a key that another program has spoilt fails only its own call', async () => {
  const server = await privateRedis();
  const { limiter } = await createLimiter({ redis: server.url, prefix: 'shop' });
  await server.command('HSET', 'shop:v1:{3r}:ratelimit::f3600000:ann', 'not', 'a count');

  for (const block of [undefined, '1h'] as const) {
    const calls = ['a', 'ann', 'b'].map((key) => limiter.consume(key, { limit: 9, window: '1h', block }));
    const remaining = block ? 7 : 8;
    expect(await Promise.allSettled(calls)).toMatchObject([
      { value: { remaining } },
      { reason: { code: 'SCRIPT_FAILED', message: expect.stringContaining('WRONGTYPE') } },
      { value: { remaining } },
    ]);
  }
});

test('calls of one turn share a script call, whatever their rules', async () => {
  const { limiter } = await createLimiter();
  const batches = recordEvents('batch');

  const results = await Promise.all(
    times(12, (at) => limiter.consume(at, { limit: 1 + ((at >> 1) % 3), window: '1h' })),
  );

  expect(batches).toEqual([{ script: 'ratelimit/charge', calls: 12 }]);
  expect(results.map(({ remaining }) => remaining)).toEqual([0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2]);
});

test('on a Cluster, limits with keys in different lanes are charged all or nothing', async () => {
  const { address } = await owned(RedisCluster.start());
  const { limiter } = await createLimiter({ address });

  for (const algorithm of ALGORITHMS) {
    const perUser = { limit: 5, window: '1d', algorithm } as const;
    const overall = { limit: 7, window: '1d', algorithm, bucket: 'all', block: '1h' } as const;
    const calls = times(40, (user) =>
      limiter.consumeAll([
        { key: user, ...perUser },
        { key: 'all', ...overall },
      ]),
    );

    expect(await admitted(calls)).toBe(7);
    const left = await Promise.all(times(40, (user) => limiter.peek(user, perUser)));
    expect(left.filter(({ remaining }) => remaining < 5)).toHaveLength(7);
    expect(await limiter.reset('all', overall)).toBe(true);
    expect(await limiter.consume('all', overall)).toMatchObject({ allowed: true, degraded: false });
  }
});

test('bad input is rejected with its cause, and charges nothing', async () => {
  const { limiter } = await createLimiter();
  const rule = { limit: 5, window: '1h' } as const;
  await limiter.peek('a', rule);
  const cases: [unknown, unknown, RegExp][] = [
    [undefined, rule, /key must be a non-empty string/],
    ['', rule, /key must be/],
    [{}, rule, /key must be/],
    ['a', undefined, /Pass a limit such as/],
    ['a', [], /list of 1 to 100/],
    ['a', { ...rule, window: 60 }, /window must be a duration with a unit/],
    ['a', { ...rule, window: 60n }, /window must be a duration with a unit/],
    ['a', { ...rule, points: 2 }, /no option 'points'/],
    ['a', { window: '1h' }, /limit must be a whole number/],
    ['a', [rule, { ...rule, cost: -1 }], /cost must be a whole number/],
    ['a', { ...rule, cost: 1.5 }, /cost must be/],
    ['a', { ...rule, cost: '1' }, /cost must be/],
    ['a', { bucket: 'typo' }, /no guard of this app has the bucket 'typo'/],
  ];

  for (const [key, limits, message] of cases) {
    await expect(limiter.consume(key as never, limits as never)).rejects.toThrow(message);
  }
  expect(await limiter.peek('a', rule)).toMatchObject({ remaining: 5 });
});
