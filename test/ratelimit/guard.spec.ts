import { Controller, Get, Module, Post, UseGuards } from '@nestjs/common';
import { APP_GUARD, NestFactory, RouterModule } from '@nestjs/core';
import { RateLimit, RedisRateLimiter, SkipRateLimit, UsageError } from 'nestjs-redis-toolkit';
import { wrapMethod } from '../../src/core/wrap-method.js';
import { newPrefix } from '../support/app.js';
import { times } from '../support/wait.js';
import { as, authenticate, guarded, PLATFORMS, serve } from './routes.js';

const byHeader = (name: string) => (request) => request.headers[name];

describe.each(PLATFORMS)('on $name', ({ options }) => {
  test('a call over the limit gets 429 with Retry-After, and every response describes the limit', async () => {
    const { get } = await serve({ ...options(), controllers: [guarded('a', RateLimit(2, 600))] });

    expect((await get('/a')).headers).toMatchObject({
      'x-ratelimit-limit': '2',
      'x-ratelimit-remaining': '1',
      'x-ratelimit-reset': '600',
      'ratelimit-policy': '"default";q=2;w=600',
      ratelimit: '"default";r=1;t=600',
    });
    expect((await get('/a')).headers).not.toHaveProperty('retry-after');
    const { status, headers, text } = await get('/a');

    const retryAfter = Number(headers['retry-after']);
    expect(status).toBe(429);
    expect(retryAfter).toBeGreaterThan(540);
    expect(retryAfter).toBeLessThanOrEqual(600);
    expect(headers.ratelimit).toBe(`"default";r=0;t=${retryAfter}`);
    expect(JSON.parse(text)).toEqual({
      statusCode: 429,
      code: 'RATE_LIMITED',
      message: 'Too Many Requests',
      retryAfter,
    });
  });

  test('every spelling of a URL counts against its handler', async () => {
    @Controller('item')
    class Items {
      @Get(':id')
      @UseGuards(RateLimit(1, 600))
      one() {}
    }
    const { get } = await serve({ ...options(), controllers: [Items] });

    expect((await get('/item/1')).status).toBe(200);
    for (const path of ['/item/%31', '/item/1?x=1', '/item/2']) expect((await get(path)).status).toBe(429);
    expect((await get('/item/1', {}, { method: 'HEAD' })).status).toBe(429);
    expect([404, 429]).toContain((await get('/ITEM/1/')).status);
  });

  test('a forged X-Forwarded-For gains nothing', async () => {
    const { get } = await serve({ ...options(), controllers: [guarded('a', RateLimit(1, 600))] });

    expect((await get('/a', { 'x-forwarded-for': '192.0.2.1' })).status).toBe(200);
    expect((await get('/a', { 'x-forwarded-for': '192.0.2.2' })).status).toBe(429);
  });

  test('behind a trusted proxy, an IPv4 address in any form and a whole IPv6 /64 are one caller each', async () => {
    const { get } = await serve({ ...options(true), controllers: [guarded('a', RateLimit(1, 600))] });
    const from = async (ip: string) => (await get('/a', { 'x-forwarded-for': ip })).status;

    for (const [first, ...others] of [
      ['192.0.2.1', '::ffff:192.0.2.1', '::FFFF:c000:201', '0:0:0:0:0:ffff:c000:201', '192.0.2.1:4711'],
      ['::ffff:192.0.2.2', '192.0.2.2'],
      ['2001:db8:0:1::1', '2001:DB8:0:1:ffff:1:2:3', '[2001:db8:0:1::2]:4711'],
      ['2001:db8:0:2::1'],
    ]) {
      expect(await from(first!)).toBe(200);
      for (const other of others) expect([other, await from(other)]).toEqual([other, 429]);
    }
  });

  test.each([
    ['APP_GUARD with useClass', (guard) => ({ providers: [{ provide: APP_GUARD, useClass: guard }] })],
    ['APP_GUARD with useValue', (guard) => ({ providers: [{ provide: APP_GUARD, useValue: guard }] })],
    [
      'APP_GUARD with useFactory',
      (guard) => ({ providers: [{ provide: APP_GUARD, useFactory: () => guard }] }),
    ],
    ['useGlobalGuards', (guard) => ({ configure: (app) => app.useGlobalGuards(guard) })],
  ])('%s limits each handler of every module', async (_, install) => {
    @Module({ controllers: [guarded('b')] })
    class Feature {}
    const setup = { ...options(), ...install(RateLimit(1, 600)) };
    const { statuses } = await serve({ ...setup, imports: [Feature], controllers: [guarded('a')] });

    expect([await statuses(2, '/a'), await statuses(2, '/b')]).toEqual(times(2, () => [200, 429]));
  });

  test('a good login resets the bucket that its guard charged', async () => {
    @Controller('login')
    class Login {
      @Post()
      @UseGuards(
        RateLimit(1, '15m', { by: (req) => req.body.email, bucket: 'login', algorithm: 'sliding-window' }),
      )
      login() {}
    }
    const { app, get } = await serve({ ...options(), controllers: [Login] });
    const login = async (email: unknown) =>
      (
        await get(
          '/login',
          { 'content-type': 'application/json' },
          { method: 'POST', body: JSON.stringify({ email }) },
        )
      ).status;
    const limiter = app.get(RedisRateLimiter);

    expect([await login('ann'), await login('ann'), await login('bob')]).toEqual([201, 429, 201]);
    expect(await limiter.peek('ann', { bucket: 'login' })).toMatchObject({
      allowed: false,
      limit: 1,
      remaining: 0,
    });
    await limiter.reset('ann', { bucket: 'login' });
    expect([await login('ann'), await login('bob')]).toEqual([201, 429]);

    expect([await login(['ann']), await login({ $ne: 1 })]).toEqual([400, 400]);
    expect([await login(undefined), await login(''), await login(null)]).toEqual([201, 429, 429]);
    await limiter.reset('::ffff:127.0.0.1', { bucket: 'login' });
    expect(await login(undefined)).toBe(201);
  });
});

describe('whom a call counts against', () => {
  test('by default the user, else the address, and never the one for the other', async () => {
    const { statuses } = await serve({ controllers: [guarded('a', authenticate, RateLimit(1, 600))] });

    for (const user of [{ id: 0 }, { id: 7 }, { sub: 'ann' }, { userId: 8 }, 'bob', { id: '127.0.0.1' }]) {
      expect(await statuses(2, '/a', as(user))).toEqual([200, 429]);
    }
    expect(await statuses(1, '/a', as({ id: '7' }))).toEqual([429]);
    expect(await statuses(2, '/a')).toEqual([200, 429]);
  });

  test("by: 'ip' ignores the user", async () => {
    const { get } = await serve({
      controllers: [guarded('a', authenticate, RateLimit(1, 600, { by: 'ip' }))],
    });

    expect([(await get('/a', as({ id: 1 }))).status, (await get('/a', as({ id: 2 }))).status]).toEqual([
      200, 429,
    ]);
  });

  test.each([
    [[RateLimit(9, 600, { by: 'user' }), authenticate], { id: 1 }, /ItemsController.list.*auth guard before/],
    [[authenticate, RateLimit(9, 600)], { nick: 'ann' }, /none of id.*nick/],
  ])('a user who cannot be identified is an error that says why (%#)', async (guards, user, message) => {
    const errors: UsageError[] = [];
    const filter = {
      catch: (error, host) => (errors.push(error), host.getArgByIndex(1).sendStatus(error.getStatus())),
    };
    const { statuses } = await serve({
      controllers: [guarded('a', ...guards)],
      configure: (app) => app.useGlobalFilters(filter),
    });

    expect(await statuses(1, '/a', as(user))).toEqual([500]);
    expect(errors).toMatchObject([
      { code: 'RATE_LIMIT_NO_IDENTITY', message: expect.stringMatching(message) },
    ]);
  });
});

describe('buckets', () => {
  test('two guards on one route count separately, and one guard named twice counts once', async () => {
    const twice = RateLimit(4, 600);
    const { statuses } = await serve({
      controllers: [
        guarded('a', RateLimit(4, 600), RateLimit(4, 600)),
        guarded('b', RateLimit(4, 600), authenticate, RateLimit(4, '10m')),
        guarded('c', twice, authenticate, twice),
        guarded('d', ...times(2, () => RateLimit(4, 600, { bucket: 'shared' }))),
      ],
    });

    for (const path of ['/a', '/b', '/c', '/d'])
      expect(await statuses(5, path)).toEqual([200, 200, 200, 200, 429]);
  });

  test('controllers with one class name, and subclasses of one controller, count separately', async () => {
    const mounted = times(2, () => {
      @Module({ controllers: [guarded('items', RateLimit(1, 600))] })
      class Feature {}
      return Feature;
    });
    const Base = guarded('a', RateLimit(1, 600));
    @Controller('c')
    class Child extends Base {}
    const router = RouterModule.register(mounted.map((module, at) => ({ path: `v${at}`, module })));
    const { statuses } = await serve({
      imports: [...mounted, router],
      controllers: [Base, guarded('b', RateLimit(1, 600)), Child],
    });

    for (const path of ['/a', '/b', '/c', '/v0/items', '/v1/items'])
      expect(await statuses(2, path)).toEqual([200, 429]);
  });

  test('a new release keeps the counts, though it has other routes, another order and another limit', async () => {
    const prefix = newPrefix();
    const old = await serve({ prefix, controllers: [guarded('a', RateLimit(2, 600))] });
    const next = await serve({
      prefix,
      controllers: [guarded('b', RateLimit(2, 600)), guarded('a', RateLimit(3, 600))],
    });

    expect(await old.statuses(3, '/a')).toEqual([200, 200, 429]);
    expect(await next.statuses(2, '/a')).toEqual([200, 429]);
  });

  test('two apps in one process share a controller but not its counts', async () => {
    const controllers = [guarded('a', RateLimit(1, 600))];
    const apps = [await serve({ controllers }), await serve({ controllers })];

    for (const { statuses } of apps) expect(await statuses(2, '/a')).toEqual([200, 429]);
  });

  test('routes that share a bucket share its count, and each applies its own limit and cost', async () => {
    const { statuses } = await serve({
      controllers: [
        guarded('low', RateLimit(2, 600, { bucket: 'api' })),
        guarded('dear', RateLimit(6, 600, { bucket: 'api', cost: 3 })),
        guarded('high', RateLimit(6, '10m', { bucket: 'api' })),
      ],
    });

    expect(await statuses(4, '/low')).toEqual([200, 200, 429, 429]);
    expect(await statuses(3, '/dear')).toEqual([200, 429, 429]);
    expect(await statuses(2, '/high')).toEqual([200, 429]);
  });

  test('one reset by name clears every window of the bucket', async () => {
    const guards = [RateLimit(1, 600, { bucket: 'otp' }), RateLimit(1, '1d', { bucket: 'otp', block: '1d' })];
    const { app, statuses } = await serve({ controllers: [guarded('a', ...guards)] });

    expect(await statuses(2, '/a')).toEqual([200, 429]);
    await app.get(RedisRateLimiter).reset('127.0.0.1', { bucket: 'otp' });
    expect(await statuses(2, '/a')).toEqual([200, 429]);
  });
});

describe('several guards', () => {
  test('a refusal by one charges none of the others, be they global or by another key', async () => {
    const { app, statuses } = await serve({
      providers: [{ provide: APP_GUARD, useClass: RateLimit(10, 600, { bucket: 'all' }) }],
      controllers: [guarded('a', RateLimit(1, 600, { by: byHeader('x-key') }))],
    });

    for (const key of ['a', 'b', 'c']) expect(await statuses(2, '/a', { 'x-key': key })).toEqual([200, 429]);
    expect(await app.get(RedisRateLimiter).peek('127.0.0.1', { bucket: 'all' })).toMatchObject({
      remaining: 7,
    });
  });

  test('a limit in front of another guard counts the calls that this guard rejects', async () => {
    const reject = { canActivate: () => false };
    const { statuses } = await serve({
      controllers: [guarded('a', RateLimit(2, 600), reject, RateLimit(1, 600, { by: 'user' }))],
    });

    expect(await statuses(3, '/a')).toEqual([403, 403, 429]);
  });

  test('the headers list every limit under a name of its own', async () => {
    const guards = [
      RateLimit(9, 600),
      RateLimit(5, '1h'),
      RateLimit(2, 600, { headers: false }),
      authenticate,
      RateLimit(7, '1d', { name: 'día "1"' }),
    ];
    const { get } = await serve({ controllers: [guarded('a', ...guards)] });

    expect((await get('/a')).headers).toMatchObject({
      'ratelimit-policy': '"default";q=9;w=600, "default-2";q=5;w=3600, "d%C3%ADa \\"1\\"";q=7;w=86400',
      ratelimit: '"default";r=8;t=600, "default-2";r=4;t=3600, "d%C3%ADa \\"1\\"";r=6;t=86400',
      'x-ratelimit-limit': '5',
      'x-ratelimit-remaining': '4',
    });
  });

  test('a guard that extends RateLimit(...) keeps its own logic', async () => {
    class UnlessInternal extends RateLimit(1, 600) {
      override canActivate(context) {
        return 'x-internal' in context.getArgByIndex(0).headers || super.canActivate(context);
      }
    }
    const { statuses } = await serve({ controllers: [guarded('a', RateLimit(9, 600), UnlessInternal)] });

    expect(await statuses(2, '/a')).toEqual([200, 429]);
    expect(await statuses(1, '/a', { 'x-internal': '1' })).toEqual([200]);
  });
});

describe('options', () => {
  test('limit, cost and skip may depend on the request', async () => {
    const guard = RateLimit(async (request) => Number(request.headers['x-limit'] ?? 3), 600, {
      cost: (request) => Number(request.headers['x-cost'] ?? 1),
      skip: async (request) => 'x-skip' in request.headers,
    });
    const { statuses } = await serve({ controllers: [guarded('a', guard)] });

    expect(await statuses(2, '/a', { 'x-cost': '2' })).toEqual([200, 429]);
    expect(await statuses(2, '/a', { 'x-skip': '1' })).toEqual([200, 200]);
    expect(await statuses(2, '/a', { 'x-limit': 'Infinity' })).toEqual([200, 200]);
    expect(await statuses(1, '/a', { 'x-cost': '-5' })).toEqual([400]);
    expect(await statuses(2, '/a')).toEqual([200, 429]);
    expect(await statuses(2, '/a', { 'x-limit': '4' })).toEqual([200, 429]);
  });

  test('a refusal has its own message, the block as Retry-After, and no other header if so asked', async () => {
    const guard = RateLimit(1, 600, { block: '1h', headers: false, message: 'Slow down' });
    const { get } = await serve({ controllers: [guarded('a', guard)] });
    await get('/a');
    const { headers, text } = await get('/a');

    expect(headers['retry-after']).toBe('3600');
    expect(Object.keys(headers).join()).not.toContain('ratelimit');
    expect(JSON.parse(text).message).toBe('Slow down');
  });

  test('@SkipRateLimit drops inherited limits, all or by name, and keeps the guards beside it', async () => {
    @Controller()
    @UseGuards(RateLimit(2, 600))
    class Pages {
      @Get('plain')
      plain() {}

      @Get('free')
      @SkipRateLimit()
      free() {}

      @Get('named')
      @SkipRateLimit('global')
      named() {}

      @Get('own')
      @SkipRateLimit()
      @UseGuards(RateLimit(3, 600))
      own() {}
    }
    @Controller('health')
    @SkipRateLimit()
    class Health {
      @Get()
      check() {}
    }
    const { statuses } = await serve({
      providers: [{ provide: APP_GUARD, useClass: RateLimit(1, 600, { name: 'global' }) }],
      controllers: [Pages, Health],
    });
    const allowed = async (path: string) =>
      (await statuses(4, path)).filter((status) => status === 200).length;

    expect(await Promise.all(['/plain', '/named', '/own', '/free', '/health'].map(allowed))).toEqual([
      1, 2, 3, 4, 4,
    ]);
  });

  test('a guard that a method skips as inherited, and names again itself, runs in its own place', async () => {
    const limit = RateLimit(1, 600, { by: 'user' });
    @Controller('a')
    @UseGuards(limit)
    class Pages {
      @Get()
      @SkipRateLimit()
      @UseGuards(authenticate, limit)
      own() {}
    }
    const { statuses } = await serve({ controllers: [Pages] });

    expect(await statuses(2, '/a', as({ id: 1 }))).toEqual([200, 429]);
  });

  test('a decorator that wraps the method keeps the route, its guard and its skip, in any order', async () => {
    const Wrapped = wrapMethod('Wrapped', RedisRateLimiter, async ({ proceed }) => proceed());
    @Controller()
    @UseGuards(RateLimit(1, 600))
    class Orders {
      @Wrapped
      @Get('a')
      @SkipRateLimit()
      @UseGuards(RateLimit(2, 600))
      async a() {}

      @Get('b')
      @SkipRateLimit()
      @UseGuards(RateLimit(2, 600))
      @Wrapped
      async b() {}
    }
    const { statuses } = await serve({ controllers: [Orders] });

    for (const path of ['/a', '/b']) expect(await statuses(3, path)).toEqual([200, 200, 429]);
  });
});

// Recent versions of Nest find some of these first, and say that the guard doesn't provide canActivate.
describe('mistakes fail at start-up', () => {
  test.each([
    [[100], /window must be a duration/],
    [[100, '60'], /window must be a duration with a unit/],
    [[100, 0], /window must be/],
    [[-1, 60], /limit must be a whole number/],
    [['100', 60], /RateLimit\('100', 60\): limit must be a whole number/],
    [[NaN, 60], /limit must be/],
    [[1, 60, { by: 'email' }], /by must be 'ip', 'user' or a function/],
    [[1, 60, { algorithm: 'leaky' }], /algorithm must be one of.*token-bucket/],
    [[1, 60, { blockDuration: 5 }], /no option 'blockDuration'.*block/],
    [[1, 60, { cost: 2 }], /cost is above the limit/],
    [[1, 60, 'ip'], /third argument/],
  ])('RateLimit(...%j)', (args, message) => {
    expect(() => Reflect.apply(RateLimit, undefined, args)).toThrow(message);
  });

  test.each([
    ['@UseGuards', () => ({ controllers: [guarded('a', RateLimit)] })],
    ['APP_GUARD', () => ({ providers: [{ provide: APP_GUARD, useClass: RateLimit }] })],
    ['useGlobalGuards', () => ({ configure: (app) => app.useGlobalGuards(RateLimit) })],
  ])('RateLimit uncalled in %s', async (_, setup) => {
    await expect(serve(setup())).rejects.toThrow(/RateLimit must be called|RateLimit\) doesn't provide/);
  });

  test('one guard in useGlobalGuards of two running apps, or also in @UseGuards', async () => {
    const guard = RateLimit(1, 600);
    const configure = (app) => app.useGlobalGuards(guard);
    const first = await serve({ configure });
    await expect(serve({ configure })).rejects.toThrow('also in use elsewhere');

    await first.app.close();
    await expect(serve({ configure, controllers: [guarded('a', guard)] })).rejects.toThrow(
      /also in use elsewhere|RateLimitGuard\) doesn't provide/,
    );
  });

  test('a guard in an app without the toolkit', async () => {
    @Module({ controllers: [guarded('a', RateLimit(1, 600))] })
    class Bare {}

    await expect(NestFactory.create(Bare, { logger: false, abortOnError: false })).rejects.toThrow(
      'imports RedisToolkitModule.forRoot()',
    );
  });
});
