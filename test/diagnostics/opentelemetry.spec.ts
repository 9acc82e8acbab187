import { context, SpanStatusCode } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { RedisCaches, RedisLocks, RedisRateLimiter } from 'nestjs-redis-toolkit';
import { instrumentRedisToolkit } from 'nestjs-redis-toolkit/opentelemetry';
import { afterCommit } from 'nestjs-redis-toolkit/typeorm';
import { DataSource } from 'typeorm';
import { CHANNELS } from '../../src/diagnostics/on-event.js';
import { tally } from '../redis/tally.js';
import { createApp } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { newDatabase, privateRedis } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function instrument() {
  const [reader, exporter] = [new OnDemandReader(), new InMemorySpanExporter()];
  const providers = {
    meterProvider: new MeterProvider({ readers: [reader] }),
    tracerProvider: new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }),
  };
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onCleanup(() => context.disable());
  onCleanup(instrumentRedisToolkit(providers));
  const tracer = providers.tracerProvider.getTracer('test');
  return {
    providers,
    spans: () => exporter.getFinishedSpans(),
    request: (name: string, work) => tracer.startActiveSpan(name, (span) => work().finally(() => span.end())),
    /** A metric's values, by its attributes' values. */
    async metric(name: string) {
      const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0]!;
      const points = metrics.find(
        ({ descriptor }) => descriptor.name === `redis_toolkit.${name}`,
      )!.dataPoints;
      return Object.fromEntries(
        points.map(({ attributes, value }) => [Object.values(attributes).join(' '), value]),
      );
    },
  };
}

it('subscribes to nothing until it is called, nor after it is stopped', async () => {
  const heard = () => [...CHANNELS.keys()].filter((name) => CHANNELS.get(name)!.hasSubscribers);
  await createApp();
  expect(heard()).toEqual([]);
  const stop = instrumentRedisToolkit({ metrics: false });
  expect(heard()).toEqual(['script-called']);
  stop();
  expect(heard()).toEqual([]);
});

it('refuses an option that it does not have', () => {
  expect(() => instrumentRedisToolkit({ meter: {} } as never)).toThrow(/no option 'meter'/);
  expect(() => instrumentRedisToolkit({ meterProvider: {} } as never)).toThrow(/must be a MeterProvider/);
});

describe('metrics', () => {
  it('records the size of each batch once, though it is switched on twice', async () => {
    const { add } = tally(await createApp());
    const { metric, providers } = instrument();
    onCleanup(instrumentRedisToolkit(providers));
    await Promise.all(times(40, (id) => add(`${id}`)));
    expect(await metric('batch.size')).toEqual({
      'redis/add': expect.objectContaining({ count: 2, min: 8, max: 32 }),
    });
    expect((await metric('batch.duration'))['redis/add'].count).toBe(2);
  });

  it('records lock waits in seconds, granted or not, and losses', async () => {
    const server = await privateRedis();
    const locks = (await createApp({ redis: server.url })).get(RedisLocks);
    const { metric } = instrument();
    const lock = await locks.acquire('a');
    expect(await locks.tryAcquire('a', { wait: '100ms' })).toBeNull();
    const waits = await metric('lock.wait');
    expect(waits).toMatchObject({ true: { count: 1 }, false: { count: 1 } });
    expect(waits.false.sum).toBeGreaterThan(0.09);
    expect(waits.false.sum).toBeLessThan(60);

    expect(await metric('lock.losses')).toEqual({ '': 0 });
    await server.command('FLUSHALL');
    await lock.release().catch(() => undefined);
    expect(await metric('lock.losses')).toEqual({ '': 1 });
  });

  it('counts each id read from a cache by where it was found', async () => {
    const server = await privateRedis();
    const caches = (await createApp({ redis: server.url, timeout: '2s' })).get(RedisCaches);
    const users = caches.defineHash('user', { load: (id) => ({ id }), ttl: '1m' });
    const near = caches.define('near', { load: (id) => id, ttl: '1m', local: { max: 10, ttl: '1m' } });
    const { metric } = instrument();
    await users.get(1);
    await users.get(1);
    await users.getMany([1, 2, 3]);
    await users.getFields(2, ['id']);
    expect(await metric('cache.reads')).toEqual({ 'user miss': 3, 'user redis': 3 });
    expect((await metric('cache.load.duration')).user.count).toBeGreaterThan(1);

    for (const read of [() => near.get(1), () => near.getMany([1])]) {
      const before = (await metric('cache.reads'))['near local'] ?? 0;
      await eventually(
        async () => (await read()) && (await metric('cache.reads'))['near local'] === before + 1,
      );
    }
    await server.kill();
    await users.get(1);
    expect(await metric('cache.reads')).toMatchObject({ 'user miss': 3, 'user redis': 3, 'user outage': 1 });
  });

  it('counts refusals by bucket, never by key', async () => {
    const limiter = (await createApp()).get(RedisRateLimiter);
    const { metric } = instrument();
    for (const key of ['ada', 'ada', 'bob', 'bob'])
      await limiter.consume(key, { limit: 1, window: '1h', bucket: 'login' });
    expect(await metric('ratelimit.refusals')).toEqual({ 'login redis': 2 });
  });

  it('counts an outage once, and each change that it left in doubt', async () => {
    const server = await privateRedis();
    const { add } = tally(await createApp({ redis: server.url, timeout: '1s' }));
    await eventually(() => add('a'));
    const { metric } = instrument();
    server.freeze();
    await Promise.allSettled(times(5, () => add('a')));
    await Promise.allSettled(times(5, () => add('a')));
    expect(await metric('unknown_outcomes')).toEqual({ redis: 5, sql: 0 });
    expect([await metric('outages'), await metric('outage.active')]).toEqual([{ '': 1 }, { '': 1 }]);
    expect(Object.keys(await metric('batch.duration'))).toEqual([
      'redis/add OUTCOME_UNKNOWN',
      'redis/add REDIS_UNAVAILABLE',
    ]);
    server.thaw();
    await eventually(async () => (await metric('outage.active'))[''] === 0);
  });

  it('counts failed hooks, and commits that got no answer', async () => {
    const proxy = await faultProxy(await newDatabase());
    const dataSource = (await createApp({ database: proxy.url })).get(DataSource);
    const { metric } = instrument();
    await dataSource.transaction(async (tx) => afterCommit(tx, () => JSON.parse('')));
    expect(await metric('hook.failures')).toEqual({ transaction: 1, onExpired: 0 });
    void proxy.loseReply(/COMMIT\0/);
    await expect(dataSource.transaction((tx) => tx.query('SELECT 1'))).rejects.toThrow();
    expect(await metric('unknown_outcomes')).toEqual({ redis: 0, sql: 1 });
  });
});

describe('spans', () => {
  it('gives each trace that shares a batch a span of its own, and starts no trace', async () => {
    const { add } = tally(await createApp());
    const { request, spans } = instrument();
    const batches = recordEvents('batch');
    await Promise.all([add('untraced'), request('first', () => add('a')), request('second', () => add('b'))]);
    const nameOf = (id?: string) => spans().find((span) => span.spanContext().spanId === id)?.name;
    const ours = spans().filter(({ name }) => name === 'redis/add');
    expect(ours.map((span) => nameOf(span.parentSpanContext?.spanId))).toEqual(['first', 'second']);
    expect(batches).toHaveLength(1);
  });

  it('marks a failed call with its code, and holds no key', async () => {
    const server = await privateRedis();
    const { add, keyOf } = tally(await createApp({ redis: server.url }));
    await server.command('LPUSH', keyOf('ada'), 'x');
    const { request, spans } = instrument();
    await expect(request('first', () => add('ada'))).rejects.toMatchObject({ code: 'SCRIPT_FAILED' });
    const { status, attributes } = spans()[0]!;
    expect(status).toEqual({ code: SpanStatusCode.ERROR });
    expect(attributes).toEqual({
      'db.system.name': 'redis',
      'db.stored_procedure.name': 'redis/add',
      'error.type': 'SCRIPT_FAILED',
    });
  });
});
