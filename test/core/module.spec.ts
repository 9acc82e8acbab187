import { RedisModule } from '@liaoliaots/nestjs-redis';
import { Controller, Get, Logger, Module, Param } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  InvalidArgumentError,
  NotInTransactionError,
  OutcomeUnknownError,
  RedisToolkitModule,
  RedisUnavailableError,
} from 'nestjs-redis-toolkit';
import { freePort } from '../../scripts/servers/server-process.js';
import { tally } from '../redis/tally.js';
import { createHttpApp, newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { privateRedis } from '../support/servers.js';

async function start(...imports) {
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  onCleanup(() => app.close());
  return app;
}

describe('RedisToolkitModule', () => {
  it('copies the default client of @liaoliaots/nestjs-redis, even one that is made later', async () => {
    const server = await privateRedis();
    const late = () =>
      new Promise<object>((resolve) => setImmediate(resolve, { config: { url: server.url } }));
    const { add, keyOf } = tally(
      await start(
        RedisToolkitModule.forRoot({ prefix: 'app' }),
        RedisModule.forRootAsync({ useFactory: late }),
      ),
    );
    await add('a');
    expect(await server.command('GET', keyOf('a'))).toBe('1');
  });

  it('copies a named client', async () => {
    const server = await privateRedis();
    const config = [{ url: process.env.REDIS_URL }, { namespace: 'other', url: server.url }];
    const { add, keyOf } = tally(
      await start(
        RedisModule.forRoot({ config }),
        RedisToolkitModule.forRoot({ prefix: 'app', clientName: 'other' }),
      ),
    );
    await add('a');
    expect(await server.command('GET', keyOf('a'))).toBe('1');
  });

  it("follows a URL's password, database and options", async () => {
    const server = await privateRedis(['--user', 'app', 'on', '>p@ss/#%', '~*', '+@all']);
    const user = `app:${encodeURIComponent('p@ss/#%')}`;
    const redis = `redis://${user}@127.0.0.1:${server.port}/2?keyPrefix=mine:&connectTimeout=5000&family=4`;
    const { add, keyOf } = tally(await start(RedisToolkitModule.forRoot({ prefix: 'app', redis })));
    await add('a');
    expect(keyOf('a')).toMatch(/^mine:app:/);
    expect(await server.command('INFO', 'keyspace')).toContain('db2:');
  });

  it("takes ioredis's options", async () => {
    const server = await privateRedis(['--user', 'app', 'on', '>secret', '~*', '+@all']);
    const redis = { host: '127.0.0.1', port: server.port, username: 'app', password: 'secret', db: 2 };
    await tally(await start(RedisToolkitModule.forRoot({ prefix: 'app', redis }))).add('a');
    expect(await server.command('INFO', 'keyspace')).toContain('db2:');
  });

  it('names both ways to give it a Redis', async () => {
    await expect(start(RedisToolkitModule.forRoot({ prefix: 'app' }))).rejects.toThrow(
      'pass `redis`, or import RedisModule.forRoot()',
    );
  });

  it.each([{ redis: ':secret@127.0.0.1:1' }, { redis: { password: 'secret' } }, { timeout: ['secret'] }])(
    'does not repeat the password in %j',
    async (options) => {
      const started = start(RedisToolkitModule.forRoot({ prefix: 'app', ...options } as never));
      await expect(started).rejects.toMatchObject({ message: expect.not.stringContaining('secret') });
    },
  );

  it('shows the form of forFeatureAsync to one who gives it a useFactory', () => {
    expect(() => RedisToolkitModule.forFeatureAsync({ useFactory: () => ({}) } as never)).toThrow(
      'give each handle its own factory',
    );
  });

  it('takes the path of a Unix socket', async () => {
    const server = await privateRedis(['--unixsocket', 'redis.sock']);
    const [, folder] = (await server.command('CONFIG', 'GET', 'dir')) as string[];
    const { add } = tally(
      await start(RedisToolkitModule.forRoot({ prefix: 'app', redis: `${folder}/redis.sock` })),
    );
    expect(await add('a')).toBe(1);
  });

  it('opens no connection in a module that is compiled but not initialised, and closes it', async () => {
    const server = await privateRedis();
    const imports = [
      RedisToolkitModule.forRoot({ prefix: 'app', redis: server.url }),
      RedisToolkitModule.forFeature({ caches: { user: { load: () => null, ttl: '1m', local: { max: 1 } } } }),
    ];
    await (await Test.createTestingModule({ imports }).compile()).close();
    expect(await server.command('INFO', 'stats')).toContain('total_connections_received:1\r');
  });

  it('takes its options from other providers', async () => {
    const prefix = newPrefix();
    @Module({ providers: [{ provide: 'prefix', useValue: prefix }], exports: ['prefix'] })
    class Settings {}
    const useFactory = async (prefix) => ({ prefix, redis: process.env.REDIS_URL });
    const { keyOf } = tally(
      await start(RedisToolkitModule.forRootAsync({ imports: [Settings], inject: ['prefix'], useFactory })),
    );
    expect(keyOf('a').startsWith(`${prefix}:`)).toBe(true);
  });

  it.each([
    [{ prefix: undefined }, 'prefix must be text'],
    [{ prefix: 'a{b}' }, 'must not hold braces'],
    [{ timeout: 1000 }, "timeout must be a duration with a unit, such as '30s'"],
    [{ timout: '1s' }, "there is no option 'timout'; the options are prefix, redis, clientName, timeout"],
    [{ redis: 'localhost:6379' }, 'redis must be a redis:// or rediss:// URL'],
    [{ redis: 'redis://:50%off@127.0.0.1:1' }, 'percent-encoded'],
    [{ redis: 'redis://:50%ff@127.0.0.1:1' }, 'percent-encoded'],
    [{ redis: 'redis://127.0.0.1:1#2@127.0.0.1:1' }, 'percent-encoded'],
    [{ redis: 'redis://127.0.0.1:1/shop' }, 'redis://host:6379/0'],
    [{ redis: undefined }, 'redis is undefined. Is its environment variable set?'],
    [{ redis: { host: undefined, port: 1 } }, 'ioredis options with a host'],
    [{ redis: { host: '127.0.0.1', port: NaN } }, 'ioredis options with a host'],
    [{ redis: { url: 'redis://127.0.0.1:1' } }, 'ioredis options with a host'],
    [{ timeout: 600 }, 'to 1m; got 600'],
    [{ redis: undefined, clientName: 'nope' }, "no client named 'nope'"],
    [{ clientName: 'other' }, 'not both'],
  ])('refuses %p at start-up', async (options, message) => {
    const started = start(
      RedisToolkitModule.forRoot({ prefix: 'app', redis: process.env.REDIS_URL, ...options } as never),
    );
    await expect(started).rejects.toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringContaining(message),
    });
  });

  it("refuses at start-up a Cluster's node that is given as one server", async () => {
    const bus = String(await freePort());
    const server = await privateRedis(['--cluster-enabled', 'yes', '--cluster-port', bus]);
    await server.command('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    await expect(
      start(RedisToolkitModule.forRoot({ prefix: 'app', redis: server.url })),
    ).rejects.toMatchObject({
      code: 'REDIS_UNSUPPORTED',
      message: expect.stringContaining('ioredis Cluster'),
    });
  });

  it('refuses at start-up a user that may not run scripts', async () => {
    const server = await privateRedis(['--user', 'app', 'on', '>secret', '~*', '+@all', '-@scripting']);
    const redis = `redis://app:secret@127.0.0.1:${server.port}`;
    await expect(start(RedisToolkitModule.forRoot({ prefix: 'app', redis }))).rejects.toMatchObject({
      code: 'REDIS_UNSUPPORTED',
    });
  });
});

it('answers an uncaught error with its status and code, hides its message, and logs only mistakes', async () => {
  const errors = {
    INVALID_ARGUMENT: [400, new InvalidArgumentError('secret')],
    NOT_IN_TRANSACTION: [500, new NotInTransactionError('secret')],
    REDIS_UNAVAILABLE: [503, new RedisUnavailableError('secret')],
    OUTCOME_UNKNOWN: [503, new OutcomeUnknownError('secret')],
  };
  @Controller()
  class Failing {
    @Get(':code')
    fail(@Param('code') code: string) {
      throw errors[code][1];
    }
  }
  const logged = jest.spyOn(Logger.prototype, 'error');
  onCleanup(() => logged.mockRestore());
  const { url } = await createHttpApp({ controllers: [Failing] });
  for (const [code, [statusCode]] of Object.entries(errors)) {
    const response = await fetch(`${url}/${code}`);
    expect([response.status, await response.json()]).toEqual([
      statusCode,
      { statusCode, code, message: response.statusText },
    ]);
  }
  expect(logged.mock.calls).toEqual([['secret', expect.any(String)]]);
});
