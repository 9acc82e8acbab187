import { COUNTER_STORE, RedisCounters } from 'nestjs-redis-toolkit';
import { DataSource } from 'typeorm';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, privateRedis } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { MemoryStore } from './memory-store.js';
import { setUp } from './setup.js';

describe.each(DATABASES)('on $name', ({ newDatabase, dialect }) => {
  it('counts each event once, within a commit and between apps, in few commits', async () => {
    const { app, views, shared, stored } = await setUp({ database: await newDatabase() });
    const other = await setUp(shared);
    const commits = jest.spyOn(app.get(COUNTER_STORE), 'record');
    const events = times(1200, (at) => ({ id: 'a', eventId: `e${at >> 1}` }));
    const results = await Promise.all([
      ...events.map((event) => views.record(event)),
      ...events.slice(600).map((event) => other.views.record(event)),
    ]);
    expect(results.filter(Boolean)).toHaveLength(600);
    expect(await stored()).toEqual({ a: 600 });
    expect(commits).toHaveBeenCalledTimes(4);
  });

  it('adds events to increments, and tells event ids apart as exact text within one counter', async () => {
    const { app, views } = await setUp({ database: await newDatabase() });
    await views.increment(1, 100);
    const eventIds = ['e', 'E', 'e ', 'NULL', '"{,}\\?', '😀', 7, '7'];
    const results = await Promise.all(
      eventIds.map((eventId) => views.record({ id: 1, eventId, amount: -2 })),
    );
    expect(results).toEqual([...times(7, () => true), false]);
    expect(await views.get(1)).toBe(86);
    expect(await app.get(RedisCounters).define('likes').record({ id: 1, eventId: 'e' })).toBe(true);
  });

  it('counts once when a commit goes unanswered and the event is delivered again', async () => {
    const proxy = await faultProxy(await newDatabase());
    const { views } = await setUp({ database: proxy.url });
    void proxy.loseReply(dialect === 'postgres' ? /INSERT INTO \S*counter_events/ : /COMMIT(?!TED)/);
    await expect(views.record({ id: 'a', eventId: 1 })).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(await views.record({ id: 'a', eventId: 1 })).toBe(false);
    expect(await views.get('a')).toBe(1);
  });

  it('commits and rolls back with a tx', async () => {
    const { app, views } = await setUp({ database: await newDatabase() });
    const dataSource = app.get(DataSource);
    const event = { id: 'a', eventId: 1 };
    const failing = dataSource.transaction(async (tx) => {
      await views.record(event, { tx });
      throw new Error('no');
    });
    await expect(failing).rejects.toThrow('no');
    expect(await views.get('a')).toBe(0);
    expect(await dataSource.transaction((tx) => views.record(event, { tx }))).toBe(true);
    expect(await dataSource.transaction((tx) => views.record(event, { tx }))).toBe(false);
    expect(await views.get('a')).toBe(1);
    await expect(views.record(event, { tx: dataSource.manager })).rejects.toMatchObject({
      code: 'NOT_IN_TRANSACTION',
    });
  });

  it('counts nothing when its transaction rolls back under it', async () => {
    const { app, views } = await setUp({ database: await newDatabase() });
    const event = { id: 'a', eventId: 1 };
    let call: Promise<unknown> | undefined;
    const failing = app.get(DataSource).transaction(async (tx) => {
      call = views.record(event, { tx }).catch(() => undefined);
      throw new Error('no');
    });
    await expect(failing).rejects.toThrow('no');
    await call;
    await views.record(event);
    expect(await views.get('a')).toBe(1);
  });

  it('remembers nothing of an event in a tx whose total would overflow', async () => {
    const { app, views, query } = await setUp({ database: await newDatabase() });
    await views.record({ id: 'a', eventId: 1 });
    await query('UPDATE redis_toolkit_counter_totals SET total = 9223372036854775807');
    const event = { id: 'a', eventId: 2 };
    const overflowing = app.get(DataSource).transaction((tx) => views.record(event, { tx }));
    await expect(overflowing).rejects.toMatchObject({ code: 'COUNT_REJECTED' });
    expect(await views.record({ ...event, amount: -1 })).toBe(true);
  });

  it('commits the rest of a tx whose caller catches a rejection', async () => {
    const { app, views, query } = await setUp({ database: await newDatabase() });
    await views.record({ id: 'a', eventId: 1 });
    await query('UPDATE redis_toolkit_counter_totals SET total = 9223372036854775807');
    await app.get(DataSource).transaction(async (tx) => {
      await views.record({ id: 'b', eventId: 2 }, { tx });
      await expect(views.record({ id: 'a', eventId: 3 }, { tx })).rejects.toMatchObject({
        code: 'COUNT_REJECTED',
      });
    });
    expect(await views.get('b')).toBe(1);
  });

  it('forgets event ids when their time is up, and no others', async () => {
    const { app, views, query } = await setUp({ database: await newDatabase() }, { keepEventsFor: '100ms' });
    await app.get(RedisCounters).define('likes').record({ id: 'a', eventId: 'kept' });
    await Promise.all(times(20, (eventId) => views.record({ id: 'a', eventId })));
    await eventually(async () => {
      const rows = await query('SELECT event_id FROM redis_toolkit_counter_events');
      expect(rows.map((row) => String(row.event_id))).toEqual(['kept']);
    });
    expect(await views.get('a')).toBe(20);
  });
});

it('records from several apps on a PostgreSQL whose default isolation is serializable', async () => {
  const first = await setUp();
  const [{ name }] = await first.query('SELECT current_database() AS name');
  await first.query(`ALTER DATABASE "${name}" SET default_transaction_isolation = serializable`);
  const apps = [await setUp(first.shared), await setUp(first.shared)];
  for (let round = 0; round < 20; round++) {
    await Promise.all(apps.map(({ views }, at) => views.record({ id: 'a', eventId: `${round}.${at}` })));
  }
  expect(await first.stored()).toEqual({ a: 40 });
});

it('records with Redis down, and finishes its events at shutdown', async () => {
  const server = await privateRedis();
  const { app, views, shared } = await setUp({ redis: server.url, timeout: '200ms' });
  await server.kill();
  await views.record({ id: 'a', eventId: 'first' });
  expect(await views.get('a')).toBe(1);
  const calls = Promise.all(times(2500, (eventId) => views.record({ id: 'a', eventId })));
  await app.close();
  await calls;
  expect(await (await setUp({ database: shared.database })).stored()).toEqual({ a: 2501 });
});

it('says so when there is nowhere to keep event ids', async () => {
  for (const options of [{ store: new MemoryStore() }, { durability: 'redis' as const }]) {
    const { views } = await setUp({}, options);
    await expect(views.record({ id: 1, eventId: 1 })).rejects.toMatchObject({ code: 'RECORD_UNSUPPORTED' });
  }
});
