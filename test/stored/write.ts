// Writes this version's fixtures. Run it for each release, and never for a version that has been released.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { onEvent } from 'nestjs-redis-toolkit';
import { CreateRedisToolkitTables } from 'nestjs-redis-toolkit/typeorm';
import { format, resolveConfig } from 'prettier';
import { DataSource } from 'typeorm';
import { version } from '../../package.json';
import { mariaDbServer, postgresServer } from '../../scripts/servers/index.js';
import { RedisServer } from '../../scripts/servers/redis.js';
import { scratchDatabase } from '../../scripts/servers/scratch-database.js';
import { appModule } from '../support/boot.js';
import { shiftRedisClock, WRITTEN_AT } from './clock.js';
import { dumpKeys, dumpRows, FIXTURES, historyOf, type Fixture } from './fixture.js';
import {
  BLOCKING,
  defineHandles,
  FOR_GOOD,
  kettles,
  LARGE_VALUE,
  LIMITS,
  PREFIX,
  RICH_VALUE,
} from './handles.js';
import type { Handles } from './handles.js';
import { callRoutes, ROUTES } from './routes.js';
import { APP_SCHEMA, Article, MAX_VIEWS, TYPEORM } from './tables.js';

const VALUES = { plain: { a: 1 }, rich: RICH_VALUE, large: LARGE_VALUE, none: null };

async function useData({ views, stock }: Handles['inTables']) {
  await views.increment('flushed', 5);
  await views.increment('both', 10);
  await views.flush();
  await views.increment('both', 2);
  await views.increment('visited', { visitor: 'ann' });

  await stock.create('kettle', { stock: 100, price: '199.00', perBuyer: 5 });
  await stock.adjust('kettle', 10, { id: 'delivery' });
  await stock.deduct(kettles(5), { id: 'sale', buyer: 'ann' });
  await stock.refund('sale', { id: 'refund', lines: kettles(1) });
  await stock.reserve(kettles(2), { id: 'open', buyer: 'bob', ttl: FOR_GOOD });
  await stock.reserve(kettles(3), { id: 'released', buyer: 'eve', ttl: FOR_GOOD });
  await stock.release('released');
  await stock.update('kettle', { price: '189.00' });
}

/** A reader holds the lock, and two writers wait until the app closes. */
async function queueUp({ locks }: Handles) {
  await locks.acquire('queued', { lease: '1h', shared: true });
  for (let waiters = 0; waiters < 2; waiters++)
    locks.acquire('queued', { wait: '1h' }).catch(() => undefined);
  while ((await locks.inspect('queued')).waiting < 2) await sleep(10);
}

async function useEverything(handles: Handles, dataSource: DataSource) {
  const { locks, limiter, values, tagged } = handles;
  const articles = Object.entries({ flushed: 0, both: 0, visited: 0, full: MAX_VIEWS });
  await dataSource.manager.insert(
    Article,
    articles.map(([slug, views]) => ({ slug, views })),
  );
  // The column cannot take this, so the first flush holds it.
  await handles.inTables.views.increment('full', 4);
  for (const data of [handles.store, handles.redis, handles.inTables]) await useData(data);
  for (const { orders } of [handles.store, handles.redis]) await orders.nextMany(3);
  await handles.store.views.record({ id: 'recorded', eventId: 'event', amount: 7 });
  await handles.tickets.nextMany(3, { scope: 'east' });
  await dataSource.transaction((tx) => handles.invoices.nextMany(3, { tx }));

  for (const limit of LIMITS) await limiter.consume('ann', { ...limit, cost: 3 });
  await limiter.consume('ann', BLOCKING);
  await limiter.consume('ann', BLOCKING);

  await values.getMany(Object.keys(VALUES));
  await tagged.getMany(['kept', 'voided']);
  await tagged.invalidateTag('tag-voided');
  await handles.profiles.get('ann');

  await locks.acquire('shared', { lease: '1h', shared: true });
  await locks.acquire('shared', { lease: '1h', shared: true });
  const { token } = await locks.acquire('exclusive', { lease: '1h' });
  const snowflake = await handles.events.next();
  await queueUp(handles);
  return { token, snowflake };
}

/** The statements of the migration, since later versions must work on the tables as this one made them. */
async function schemaOf(dataSource: DataSource) {
  const statements: string[] = [];
  const runner = dataSource.createQueryRunner();
  runner.query = async (statement: string) => (statements.push(statement), { raw: [], records: [] });
  await new CreateRedisToolkitTables().up(runner);
  return statements.filter((statement) => statement.startsWith('CREATE'));
}

async function capture(redisUrl: string, database: string): Promise<Fixture> {
  const root = appModule({ prefix: PREFIX, redis: redisUrl, database, typeorm: TYPEORM, ...ROUTES });
  const app = await NestFactory.create(root, {
    logger: false,
    abortOnError: false,
    forceCloseConnections: true,
  });
  const redis = new Redis(redisUrl, { protocol: 2 });
  try {
    await app.listen(0, '127.0.0.1');
    await callRoutes(await app.getUrl());
    const dataSource = app.get(DataSource);
    for (const statement of APP_SCHEMA) await dataSource.query(statement);
    const filterBuilt = new Promise((built) => onEvent('cache-filter-built', built));
    const handles = defineHandles(app, (id) => (id in VALUES ? VALUES[id] : 'stored'), ['listed']);
    await filterBuilt;
    const issued = await useEverything(handles, dataSource);
    // While the app runs, since its shutdown would flush the counters and release the locks.
    const keys = await dumpKeys(redis);
    const schema = [...(await schemaOf(dataSource)), ...APP_SCHEMA];
    return {
      issued,
      history: await historyOf(redis),
      keys,
      schema,
      rows: await dumpRows(dataSource, schema),
    };
  } finally {
    redis.disconnect();
    await app.close();
  }
}

async function main() {
  for (const [dialect, sqlServer] of Object.entries({ postgres: postgresServer, mysql: mariaDbServer })) {
    const [redis, server] = await Promise.all([RedisServer.start(), sqlServer()]);
    const database = await scratchDatabase(server.url);
    const restoreClock = shiftRedisClock(WRITTEN_AT);
    try {
      const filepath = join(FIXTURES, `${version}.${dialect}.json`);
      const json = JSON.stringify(await capture(redis.url, database.url));
      writeFileSync(filepath, await format(json, { ...(await resolveConfig(filepath)), filepath }));
      console.log(`Wrote ${filepath}`);
    } finally {
      restoreClock();
      await database.stop();
      await Promise.all([redis.stop(), server.stop()]);
    }
  }
}

void main();
