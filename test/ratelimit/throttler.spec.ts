import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { RedisThrottlerStorage } from 'nestjs-redis-toolkit/throttler';
import { newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { guarded } from './routes.js';

function newStorage(redis = process.env.REDIS_URL!, options = {}) {
  const storage = new RedisThrottlerStorage(redis, { prefix: newPrefix(), timeout: '10s', ...options });
  onCleanup(() => storage.onApplicationShutdown());
  return storage;
}

/** An app that knows only `@nestjs/throttler`. */
async function throttled(storage?: RedisThrottlerStorage) {
  const throttlers = [
    { limit: 2, ttl: 600_000, blockDuration: 3_600_000 },
    { name: 'daily', limit: 9, ttl: 86_400_000 },
  ];
  @Module({
    imports: [ThrottlerModule.forRoot({ throttlers, storage })],
    controllers: [guarded('a', ThrottlerGuard)],
  })
  class Root {}
  const app = await NestFactory.create(Root, { logger: false, forceCloseConnections: true });
  onCleanup(() => app.close());
  await app.listen(0, '127.0.0.1');
  const get = async () => {
    const { status, headers } = await fetch(`${await app.getUrl()}/a`);
    return [
      status,
      ...['x-ratelimit-remaining', 'x-ratelimit-remaining-daily', 'retry-after'].map((name) =>
        headers.get(name),
      ),
    ];
  };
  return { app, get };
}

test("ThrottlerGuard answers on this storage as on the throttler's own", async () => {
  for (const { get } of [await throttled(), await throttled(newStorage())]) {
    expect([await get(), await get(), await get()]).toEqual([
      [200, '1', '8', null],
      [200, '0', '7', null],
      [429, null, null, '3600'],
    ]);
  }
});

test("it closes with its app, leaves the user's client open, and serves a later app", async () => {
  const server = await privateRedis();
  const client = redisClient(server.url);
  const storage = newStorage(client as never);
  const first = await throttled(storage);
  await first.get();

  await first.app.close();

  await eventually(async () => expect(await client.info('clients')).toContain('connected_clients:1\r'));
  expect(await (await throttled(storage)).get()).toEqual([200, '0', '7', null]);
});

test('it takes the numbers that the throttler takes', async () => {
  const storage = newStorage();

  expect(await storage.increment('a', 60_000.5, Infinity, 0, 'default')).toMatchObject({
    totalHits: 1,
    isBlocked: false,
  });
  expect(await storage.increment('b', 0, 2.5, -1, 'default')).toMatchObject({
    totalHits: 1,
    isBlocked: false,
  });
  expect(await storage.increment('c', 60_000, 0, 0, 'default')).toMatchObject({
    isBlocked: true,
    timeToBlockExpire: 60,
  });
});

test('it goes on limiting while Redis is unreachable', async () => {
  const proxy = await faultProxy(process.env.REDIS_URL!);
  proxy.refuse();
  const storage = newStorage(proxy.url, { timeout: '100ms' });

  const records = await Promise.all(times(3, () => storage.increment('a', 60_000, 2, 60_000, 'default')));

  expect(records.map(({ isBlocked }) => isBlocked)).toEqual([false, false, true]);
});

test('bad arguments fail at once', () => {
  expect(() => new RedisThrottlerStorage(undefined as never)).toThrow(
    'pass a Redis URL or an ioredis client',
  );
  expect(() => newStorage('localhost')).toThrow('redis must be a redis://');
  expect(() => newStorage(undefined, { prefix: '' })).toThrow('prefix must be');
});
