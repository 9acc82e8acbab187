import { Controller, Get, UseGuards } from '@nestjs/common';
import {
  RateLimit,
  RedisCaches,
  RedisCounters,
  RedisInventories,
  RedisLocks,
  RedisRateLimiter,
  RedisSerials,
} from 'nestjs-redis-toolkit';
import { afterCommit, afterRollback, TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { DataSource, EntitySchema } from 'typeorm';
import type { Address } from '../../scripts/servers/topology.js';
import { createHttpApp, newPrefix } from '../support/app.js';
import { newDatabase } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';

/** Where the suite runs. */
export interface Target {
  address: Address;
  /** The URL of a SQL server. */
  sql: string;
  /** More DataSource options. */
  typeorm?: object;
}

const Member = new EntitySchema<{ id: number; name: string; points: number }>({
  name: 'member',
  columns: {
    id: { type: 'integer', primary: true },
    name: { type: 'varchar' },
    points: { type: 'integer', default: 0 },
  },
});

/** Enough ids to reach every node of a Cluster. */
const IDS = times(64, (at) => at + 1);
const changeOfMind = new Error('a change of mind');

/** Two instances of one app, which share Redis and an empty database. */
async function twoApps({ address, sql, typeorm }: Target) {
  const shared = {
    address,
    prefix: newPrefix(),
    database: await newDatabase(sql),
    typeorm: { ...typeorm, entities: [Member] },
  };
  async function start() {
    @Controller()
    class Limited {
      @Get()
      @UseGuards(RateLimit(3, '1h'))
      show() {}
    }
    const { app, url } = await createHttpApp({ ...shared, controllers: [Limited] });
    // Where INFO is denied, each lane takes a connection that it has not seen for a loss of data.
    await app.get(RedisCaches).define('warm-up', { load: String, ttl: '1m' }).getMany(times(128, String));
    return {
      url,
      members: app.get(DataSource).getRepository(Member),
      transactions: app.get(TransactionRunner),
      serials: app.get(RedisSerials),
      locks: app.get(RedisLocks),
      limiter: app.get(RedisRateLimiter),
      counters: app.get(RedisCounters),
      caches: app.get(RedisCaches),
      inventories: app.get(RedisInventories),
    };
  }
  return [await start(), await start()] as const;
}

type Apps = Awaited<ReturnType<typeof twoApps>>;

function both<Value>([a, b]: Apps, make: (app: Apps[0]) => Value) {
  return [make(a), make(b)] as const;
}

/** Runs `work` in a transaction that then rolls back. */
async function rolledBack({ transactions }: Apps[0], work) {
  const running = transactions.run(async (tx) => {
    await work(tx);
    throw changeOfMind;
  });
  await expect(running).rejects.toBe(changeOfMind);
}

/** Declares the tests of all six features, which run unchanged on every target. */
export function behavesAlike(target: () => Target) {
  function guarantee(name: string, check: (apps: Apps) => Promise<void>) {
    it(name, async () => {
      // Serials, limits and caches go on without Redis, so a wrong password could otherwise pass.
      const troubles = ['outage-began', 'outcome-unknown', 'background-failed'].map((event) =>
        recordEvents(event),
      );
      await check(await twoApps(target()));
      expect(troubles.flat()).toEqual([]);
    });
  }

  guarantee('serials never repeat, and gapless ones follow their transactions', async (apps) => {
    const format = { format: 'N{yyyy}-{seq:6}', timeZone: 'UTC' };
    for (const options of [format, { ...format, mode: 'segment' }, { mode: 'snowflake' }]) {
      const serials = both(apps, ({ serials }) =>
        serials.define(options['mode'] ?? 'ordered', options as typeof format),
      );
      const numbers = await Promise.all(
        serials.flatMap((serial) => [serial.nextMany(100), ...times(100, () => serial.next())]),
      );
      expect(new Set(numbers.flat()).size).toBe(400);
    }

    const tickets = both(apps, ({ serials }) => serials.define('ticket', { format: '{seq:2}' }));
    expect([await tickets[0].next(), await tickets[1].next(), await tickets[0].next()]).toEqual([
      '01',
      '02',
      '03',
    ]);

    const invoices = both(apps, ({ serials }) =>
      serials.define('invoice', { format: '{seq:1}', mode: 'gapless' }),
    );
    await rolledBack(apps[0], (tx) => invoices[0].next({ tx }));
    const issued = await Promise.all(
      times(6, (at) => apps[at % 2]!.transactions.run((tx) => invoices[at % 2]!.next({ tx }))),
    );
    expect(issued.sort().join('')).toBe('123456');
  });

  guarantee('locks exclude, re-enter, wake their waiters and cover whole transactions', async (apps) => {
    const [a, b] = apps;
    const held = await a.locks.acquire(IDS);
    expect(await Promise.all(IDS.map((id) => b.locks.tryAcquire(id)))).toEqual(IDS.map(() => null));
    const waiting = b.locks.withLock(7, (outer) =>
      b.locks.withLock(7, (inner) => [outer.token, inner.token]),
    );
    await eventually(async () => (await a.locks.inspect(7)).waiting === 1);
    const earlier = held.tokenOf(7);
    await held.release();
    const [outer, inner] = await waiting;
    expect(outer).toBeGreaterThan(earlier);
    expect(inner).toBe(outer);

    await a.members.insert({ id: 1, name: 'Ada' });
    const addPoint = ({ transactions }: Apps[0]) =>
      transactions.run({ lock: 'member:1', wait: '30s' }, async (tx) => {
        const { points } = await tx.findOneByOrFail(Member, { id: 1 });
        await tx.update(Member, 1, { points: points + 1 });
      });
    await Promise.all(times(8, () => apps.map(addPoint)).flat());
    expect(await a.members.findOneBy({ id: 1 })).toMatchObject({ points: 16 });

    await rolledBack(a, async (tx) => {
      await a.locks.acquire('tied', { tx });
      expect(await b.locks.tryAcquire('tied')).toBeNull();
    });
    expect(await b.locks.withLock('tied', () => 'free', { wait: '0s' })).toBe('free');
  });

  guarantee('rate limits are shared, by every algorithm and by the guard', async (apps) => {
    for (const algorithm of ['fixed-window', 'sliding-window', 'token-bucket'] as const) {
      const rule = { limit: 3, window: '1d', algorithm } as const;
      const allowed = IDS.map(async (id) => {
        const results = await Promise.all(times(6, (at) => apps[at % 2]!.limiter.consume(id, rule)));
        return results.filter((result) => result.allowed).length;
      });
      expect(await Promise.all(allowed)).toEqual(IDS.map(() => 3));
    }

    const rule = { limit: 1, window: '1h' } as const;
    await apps[0].limiter.consume('spent', rule);
    const keys = ['one', 'two', 'spent', 'three'];
    expect(await apps[1].limiter.consumeAll(keys.map((key) => ({ key, ...rule })))).toMatchObject({
      allowed: false,
    });
    await eventually(async () => (await apps[0].limiter.peek('one', rule)).remaining === 1);

    const statuses: number[] = [];
    for (const { url } of [...apps, ...apps]) statuses.push((await fetch(url)).status);
    expect(statuses).toEqual([200, 200, 200, 429]);
  });

  guarantee('counts reach SQL once, and an event counts once or with its transaction', async (apps) => {
    const [a, b] = both(apps, ({ counters }) => counters.define('views'));
    await Promise.all([a, b].flatMap((views) => IDS.map((id) => views.increment(id, id))));
    expect(await a.getMany(IDS)).toEqual(IDS.map((id) => 2 * id));
    await Promise.all([a.flush(), b.flush()]);
    expect(await b.getMany(IDS)).toEqual(IDS.map((id) => 2 * id));
    expect(await a.top(2)).toEqual([
      { id: '64', total: 128 },
      { id: '63', total: 126 },
    ]);

    const event = { id: 'paid', eventId: 'e1' };
    await rolledBack(apps[0], (tx) => a.record(event, { tx }));
    expect((await Promise.all([a.record(event), b.record(event)])).sort()).toEqual([false, true]);
    expect([
      await a.increment('paid', { visitor: 'ada' }),
      await b.increment('paid', { visitor: 'ada' }),
    ]).toEqual([true, false]);
    expect(await b.get('paid')).toBe(2);
  });

  guarantee('caches load once, and are never stale after an invalidation', async (apps) => {
    const { members, transactions } = apps[0];
    await members.insert(IDS.map((id) => ({ id, name: 'old' })));
    const load = jest.fn((id: number) => members.findOneBy({ id }));
    const [a, b] = both(apps, ({ caches }) =>
      caches.define('member', { load, ttl: '1h', tags: () => ['all'] }),
    );
    const names = async () => new Set((await b.getMany(IDS)).map((member) => member!.name));
    await Promise.all([a.getMany(IDS), b.getMany(IDS)]);
    expect(load).toHaveBeenCalledTimes(IDS.length);

    await transactions.run(async (tx) => {
      await tx.update(Member, IDS, { name: 'new' });
      await a.invalidateMany(IDS, { tx });
      expect(await names()).toEqual(new Set(['old']));
    });
    expect(await names()).toEqual(new Set(['new']));
    await members.update(IDS, { name: 'newer' });
    await a.invalidateTag('all');
    expect(await names()).toEqual(new Set(['newer']));

    const profiles = both(apps, ({ caches }) => caches.defineHash('profile', { load, ttl: '1h' }));
    await profiles[1].get(1);
    await transactions.run(async (tx) => {
      await tx.update(Member, 1, { points: 5 });
      await profiles[0].patch(1, { points: 5 }, { tx });
    });
    expect(await profiles[1].getFields(1, ['name', 'points'])).toEqual({ name: 'newer', points: 5 });
  });

  guarantee('a local tier hears of other writers, and a Bloom filter stops missing ids', async (apps) => {
    const rows = new Map(IDS.map((id) => [id, 'old']));
    const load = jest.fn((id: number) => rows.get(id));
    const options = {
      load,
      ttl: '1h',
      local: { ttl: '1h' },
      bloom: { ids: () => rows.keys(), capacity: 1000 },
    } as const;
    const [a, b] = both(apps, ({ caches }) => caches.define('row', options));
    let missing = 1000;
    await eventually(async () => {
      load.mockClear();
      await b.getMany(times(64, () => ++missing));
      return load.mock.calls.length === 0;
    });
    expect(await b.getMany(IDS)).toEqual([...rows.values()]);

    rows.set(1, 'new').set(100, 'added');
    await Promise.all([a.invalidate(1), a.added(100)]);
    expect(await b.get(100)).toBe('added');
    await eventually(async () => (await b.get(1)) === 'new');
  });

  guarantee('stock is never oversold, and follows transactions, reservations and refunds', async (apps) => {
    const [a, b] = both(apps, ({ inventories }) => inventories.define('main', { refresh: '50ms' }));
    await a.create('hot', { stock: 10, price: '9.90' });
    await a.create('plain', { stock: 100 });
    const lines = ['hot', 'plain'].map((sku) => ({ sku, quantity: 1 }));

    const hooks: string[] = [];
    const buy = (id: string) => async (tx) => {
      await a.deduct(lines, { id, tx });
      afterCommit(tx, () => hooks.push(`${id} committed`));
      afterRollback(tx, () => hooks.push(`${id} rolled back`));
    };
    await rolledBack(apps[0], buy('first'));
    await apps[0].transactions.run(buy('first'));
    expect(hooks).toEqual(['first rolled back', 'first committed']);

    await a.reserve(lines, { id: 'paid' });
    await b.confirm('paid');
    await b.reserve(lines, { id: 'abandoned', ttl: '100ms' });
    await eventually(async () => expect(await a.get('hot')).toMatchObject({ stock: 8, reserved: 0 }));

    const results = await Promise.all(times(40, (id) => (id % 2 ? a : b).tryDeduct(lines, { id })));
    expect(results.filter(({ ok }) => ok)).toHaveLength(8);
    expect(await b.deduct(lines, { id: 'first' })).toMatchObject({ replayed: true });
    await b.refund('first');
    expect(await a.getMany(['hot', 'plain'])).toMatchObject([
      { stock: 1, sold: 9, price: '9.90' },
      { stock: 91 },
    ]);
  });
}
