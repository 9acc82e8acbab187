import { setTimeout as sleep } from 'node:timers/promises';
import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import { RedisCounters, RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RedisToolkitHealthIndicator } from 'nestjs-redis-toolkit/terminus';
import { RedisToolkitTypeOrmModule } from 'nestjs-redis-toolkit/typeorm';
import { DataSource } from 'typeorm';
import { databaseType } from '../../scripts/servers/scratch-database.js';
import { newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { DATABASES } from '../support/servers.js';
import { recordEvents } from '../support/wait.js';

async function start(imports, providers: never[] = []) {
  const silent = { log() {}, warn() {}, error() {} };
  const module = await Test.createTestingModule({ imports, providers }).setLogger(silent).compile();
  const app = await module.init();
  onCleanup(() => app.close());
}

const root = (options = {}) =>
  RedisToolkitModule.forRoot({ prefix: newPrefix(), redis: process.env.REDIS_URL, ...options });
const orm = (options = {}) => TypeOrmModule.forRoot({ type: 'sqljs', retryAttempts: 0, ...options });
const store = (options = {}) => RedisToolkitTypeOrmModule.forRoot(options);
const counter = (options = {}) => RedisToolkitModule.forFeature({ counters: { views: options } });
const serial = () => RedisToolkitModule.forFeature({ serials: { order: { format: '{seq:3}' } } });

describe('a missing module', () => {
  it.each([
    ["serial 'order' needs RedisToolkitModule.forRoot()", () => [serial()]],
    ["serial 'order' needs RedisToolkitModule.forRoot()", () => [RedisToolkitModule, serial()]],
    ['RedisToolkitTypeOrmModule needs RedisToolkitModule.forRoot()', () => [orm(), store()]],
    ['as RedisToolkitTypeOrmModule.forRoot()', () => [root(), orm(), RedisToolkitTypeOrmModule, serial()]],
    ['needs TypeOrmModule.forRoot()', () => [root(), store(), serial()]],
    ["a DataSource named 'orders'", () => [root(), orm(), store({ dataSource: 'orders' })]],
  ])('is named: %s', async (message, imports) => {
    await expect(start(imports())).rejects.toMatchObject({
      code: 'MODULE_MISSING',
      message: expect.stringContaining(message),
    });
  });

  it('is named by the health indicator', async () => {
    await expect(start([], [RedisToolkitHealthIndicator as never])).rejects.toMatchObject({
      code: 'MODULE_MISSING',
    });
  });

  it('is not blamed for the error of a module that is there, in any order of imports', async () => {
    const dataSourceFactory = async (): Promise<DataSource> => Promise.reject(new Error('no database'));
    const failing = () =>
      TypeOrmModule.forRootAsync({
        useFactory: () => ({ type: 'sqljs', retryAttempts: 0 }),
        dataSourceFactory,
      });
    for (const order of [(all) => all, (all) => all.reverse()]) {
      await expect(start(order([serial(), store(), orm(), root({ timeout: 1 })]))).rejects.toThrow(
        'timeout must be',
      );
      await expect(start(order([serial(), store(), failing(), root()]))).rejects.toThrow('no database');
    }
  });
});

describe('an app that fails to start', () => {
  it('leaves no background work running, since nobody can close it', async () => {
    const forgetEvents = jest.fn();
    const idle = () => Promise.resolve([]);
    const own = { add: idle, mark: idle, read: idle, top: idle, record: idle, forgetEvents };
    const useFactory = (counters: RedisCounters) => {
      counters.define('views', { store: own as never, keepEventsFor: '1s' });
      throw new Error('no start');
    };
    const failing = { provide: 'failing', useFactory, inject: [RedisCounters] };
    await expect(start([root()], [failing as never])).rejects.toThrow('no start');
    await sleep(1200);
    expect(forgetEvents).not.toHaveBeenCalled();
  });
});

describe.each(DATABASES)('a forgotten migration on $name', ({ newDatabase }) => {
  async function failuresOf(feature, options = {}) {
    const [url, failures] = [await newDatabase(), recordEvents('background-failed')];
    await start([root(), orm({ type: databaseType(url), url }), store(options), feature]);
    return failures;
  }

  it.each([{ serials: { n: { format: '{seq:3}' } } }, { counters: { n: {} } }, { inventories: { n: {} } }])(
    'is reported once at start-up with %j',
    async (handles) => {
      expect(await failuresOf(RedisToolkitModule.forFeature(handles))).toMatchObject([
        { error: { code: 'TABLE_MISSING' } },
      ]);
    },
  );

  it('is not reported when no handle uses the tables, or they are there', async () => {
    expect(await failuresOf(counter({ durability: 'redis' }))).toEqual([]);
    expect(await failuresOf(counter(), { createTables: true })).toEqual([]);
  });
});
