// A failure here means that an upgrade would lose or misread what an earlier version stored.
// Mend the code, not the fixture.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RedisSerials } from 'nestjs-redis-toolkit';
import { DataSource } from 'typeorm';
import { version } from '../../package.json';
import { createHttpApp } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { DATABASES, privateRedis, redisClient } from '../support/servers.js';
import { READ_AT, READ_AT_ONCE, shiftRedisClock } from './clock.js';
import { FIXTURES, historyOf, loadKeys, loadTables, type Fixture } from './fixture.js';
import {
  BLOCKING,
  defineHandles,
  kettles,
  LARGE_VALUE,
  LIMITS,
  PREFIX,
  RICH_VALUE,
  User,
} from './handles.js';
import type { Handles } from './handles.js';
import { callRoutes, ROUTES } from './routes.js';
import { MAX_VIEWS, TYPEORM } from './tables.js';

const versions = new Set(readdirSync(FIXTURES).map((file) => file.replace(/\.\w+\.json$/, '')));

it('has a fixture of this version, which `npm run fixture` writes', () => {
  expect(versions).toContain(version);
});

async function expectSerialGoesOn({ orders }: Handles['store']) {
  const { sequence, year, day } = orders.parse(await orders.next());
  expect([year, day]).toEqual([2100, 2]);
  expect(sequence).toBeGreaterThan(3);
}

async function expectCounts({ views }: Handles['inTables']) {
  const ids = ['flushed', 'both', 'visited'];
  expect(await views.getMany(ids)).toEqual([5, 12, 1]);
  expect(await views.increment('visited', { visitor: 'ann' })).toBe(false);
  await views.increment('both');
  expect(await views.top(1)).toEqual([{ id: 'both', total: 13 }]);
  expect(await views.getMany(ids)).toEqual([5, 13, 1]);
}

async function expectStock({ stock }: Handles['inTables']) {
  const terms = { price: '189.00', perBuyer: 5 };
  const soldAs = (quantity: number) => [{ sku: 'kettle', quantity, price: '199.00' }];
  expect(await stock.get('kettle')).toEqual({ stock: 104, reserved: 2, sold: 4, ...terms });
  expect(await stock.adjust('kettle', 10, { id: 'delivery' })).toMatchObject({ replayed: true });
  expect(await stock.deduct(kettles(5), { id: 'sale', buyer: 'ann' })).toMatchObject({ replayed: true });
  expect(await stock.tryDeduct(kettles(2), { buyer: 'ann' })).toMatchObject({ reason: 'buyer-limit' });
  expect(await stock.release('released')).toEqual({ released: false, state: 'released' });
  expect((await stock.confirm('open')).lines).toEqual(soldAs(2));
  expect((await stock.refund('sale')).lines).toEqual(soldAs(4));
  expect(await stock.get('kettle')).toEqual({ stock: 108, reserved: 0, sold: 2, ...terms });
}

describe.each([...versions])('what version %s stored', (written) => {
  describe.each(DATABASES)('with $name', ({ dialect, newDatabase }) => {
    /** Starts today's code on the fixture, in a Redis that kept running, was restarted, or lost everything. */
    async function upgrade(redisState: 'kept' | 'restarted' | 'empty', time = READ_AT) {
      const [server, database] = await Promise.all([privateRedis(), newDatabase()]);
      const redis = redisClient(server.url);
      const json = readFileSync(join(FIXTURES, `${written}.${dialect}.json`), 'utf8');
      const { history } = JSON.parse(json);
      const fixture: Fixture = JSON.parse(
        redisState === 'kept' ? json.replaceAll(history, await historyOf(redis)) : json,
      );
      if (redisState !== 'empty') await loadKeys(redis, fixture.keys);
      await loadTables(database, fixture);
      onCleanup(shiftRedisClock(time));
      const options = { prefix: PREFIX, redis: server.url, database, typeorm: TYPEORM, ...ROUTES };
      return { ...(await createHttpApp(options)), issued: fixture.issued };
    }

    it.each(['kept', 'restarted'] as const)('holds its data, locks and limits, Redis %s', async (state) => {
      const { app, issued } = await upgrade(state);
      const handles = defineHandles(app, () => 'loaded', []);
      for (const data of [handles.store, handles.redis]) {
        await expectSerialGoesOn(data);
        await expectCounts(data);
        await expectStock(data);
      }

      const { locks, limiter } = handles;
      expect((await locks.inspect('exclusive')).holders).toMatchObject([{ token: issued.token }]);
      expect((await locks.inspect('shared')).holders).toMatchObject([{ mode: 'shared' }, { mode: 'shared' }]);
      expect(await locks.tryAcquire('exclusive')).toBeNull();
      expect(await locks.tryAcquire('shared')).toBeNull();
      await locks.withLock('shared', () => undefined, { shared: true, wait: '0s' });

      for (const limit of LIMITS) expect(await limiter.consume('ann', limit)).toMatchObject({ remaining: 6 });
      expect((await limiter.consume('ann', BLOCKING)).retryAfterMs).toBeGreaterThan(3_600_000);
    });

    it.each(['kept', 'restarted', 'empty'] as const)(
      "holds the stock and counts in the app's tables, Redis %s",
      async (state) => {
        const { app } = await upgrade(state);
        const { inTables } = defineHandles(app, () => 'loaded', []);
        const { views } = inTables;
        await expectStock(inTables);

        expect(await views.get('full')).toBe(MAX_VIEWS + 4);
        const dataSource = app.get(DataSource);
        await dataSource.query("UPDATE article SET views = 0 WHERE slug = 'full'");
        await views.increment('full');
        await views.flush();
        const rows = await dataSource.query('SELECT views FROM article ORDER BY slug');
        const [both, flushed, full, visited] = state === 'empty' ? [10, 5, 5, 0] : [12, 5, 5, 1];
        expect(rows.map((row) => row.views)).toEqual([both, flushed, full, visited]);
      },
    );

    it("lets nobody pass its lock's waiters while they keep their places", async () => {
      const { locks } = defineHandles((await upgrade('kept', READ_AT_ONCE)).app, () => 'loaded', []);
      expect(await locks.inspect('queued')).toMatchObject({ holders: [{ mode: 'shared' }], waiting: 2 });
      expect(await locks.tryAcquire('queued', { shared: true })).toBeNull();
    });

    it("drops its lock's waiters once they have lost their places", async () => {
      const { locks } = defineHandles((await upgrade('kept')).app, () => 'loaded', []);
      const status = await locks.withLock('queued', () => locks.inspect('queued'), { shared: true });
      expect(status).toMatchObject({ holders: [{ mode: 'shared' }, { mode: 'shared' }], waiting: 0 });
    });

    it("goes on counting in its guards' buckets", async () => {
      const { url } = await upgrade('kept');
      expect(await callRoutes(url)).toEqual({
        open: [98],
        twins: [98, 8, 18],
        named: [98, 8],
        mine: [98, 8],
      });
    });

    it('serves its cache entries and its Bloom filter, and takes up its range of serials', async () => {
      const { app } = await upgrade('kept');
      const { values, tagged, filtered, profiles, store } = defineHandles(app, () => 'loaded', []);
      const [plain, rich, large, none] = await values.getMany(['plain', 'rich', 'large', 'none']);
      expect([plain, rich, large, none]).toEqual([{ a: 1 }, RICH_VALUE, LARGE_VALUE, null]);
      expect(rich).toMatchObject({ user: expect.any(User) });
      expect(await tagged.getMany(['kept', 'voided'])).toEqual(['stored', 'loaded']);
      expect(await filtered.getMany(['listed', 'unlisted'])).toEqual(['loaded', null]);
      expect(await profiles.getFields('ann', ['name'])).toEqual({ name: 'stored' });
      expect(await store.orders.next()).toBe('store-21000102-00004');
    });

    it('goes on from SQL alone', async () => {
      const { app, issued } = await upgrade('empty');
      const { store, tickets, invoices, events } = defineHandles(app, () => 'loaded', []);
      await expectSerialGoesOn(store);
      expect(tickets.parse(await tickets.next({ scope: 'east' })).sequence).toBeGreaterThan(3);
      expect(await app.get(DataSource).transaction((tx) => invoices.next({ tx }))).toBe('INV0004');
      expect(await events.next()).not.toBe(issued.snowflake);

      expect(await store.views.getMany(['flushed', 'both', 'recorded'])).toEqual([5, 10, 7]);
      expect(await store.views.record({ id: 'recorded', eventId: 'event' })).toBe(false);
      await expectStock(store);
    });

    it('still refuses definitions that could repeat its numbers', async () => {
      const { app } = await upgrade('empty');
      const serials = app.get(RedisSerials);
      const conflict = { code: 'SERIAL_CONFLICT' };
      const laterEpoch = serials.define('event', { mode: 'snowflake', epoch: '2025-06-01' });
      await expect(laterEpoch.next()).rejects.toMatchObject(conflict);
      await expect(serials.define('invoice', { format: 'INV0{seq:3}' }).next()).rejects.toMatchObject(
        conflict,
      );
    });
  });
});
