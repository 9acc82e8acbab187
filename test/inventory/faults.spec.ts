import { setTimeout as sleep } from 'node:timers/promises';
import { newPrefix } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, newDatabase, privateRedis, redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { codeOf, countOk, LEDGERS, one, openShop, openTransaction } from './shop.js';

const NEVER_HEALS = { refresh: '1h', hold: '10m' } as const;
const HEALS_SOON = { refresh: '20ms', hold: '100ms' } as const;
// On PostgreSQL, the store's write is one statement that commits by itself.
const OWN_COMMIT = /COMMIT\b|WITH step0/;

describe.each(LEDGERS)('a lost Redis reply on $name', ({ newDatabase }) => {
  it('deducts once', async () => {
    const proxy = await faultProxy(process.env.REDIS_URL!);
    const { stock, figures } = await openShop(
      { database: await newDatabase(), redis: proxy.url },
      NEVER_HEALS,
    );
    await stock.create('a', { stock: 5 });
    await stock.deduct(one());
    for (const id of [undefined, 'x']) {
      const [result] = await Promise.all([proxy.loseReply(), stock.deduct(one(), { id })]).then((all) =>
        all.slice(1),
      );
      expect(result).toMatchObject({ replayed: false });
    }
    expect(await figures()).toEqual([2, 0, 3]);
  });
});

describe.each(DATABASES)('stock on $name', ({ newDatabase }) => {
  async function onPrivateRedis() {
    const [redis, database] = await Promise.all([privateRedis(), newDatabase()]);
    return { redis, ...(await openShop({ database, redis: redis.url }, NEVER_HEALS)) };
  }

  it('takes no stock, price or hold from a restored snapshot', async () => {
    const { redis, stock, dataSource, stored } = await onPrivateRedis();
    await stock.create('a', { stock: 10, price: '1' });
    const open = await openTransaction(dataSource, (tx) => stock.deduct(one('a', 9), { tx }));
    const snapshot = await redis.snapshot();
    await open.rollBack();
    await stock.deduct(one('a', 4));
    await stock.update('a', { price: '2' });
    await redis.restart(snapshot);
    expect(await stock.get('a')).toMatchObject({ stock: 6, price: '2' });
    expect(countOk(await Promise.all(times(20, () => stock.tryDeduct(one()))))).toBe(6);
    expect(await stored()).toEqual([0, 0, 10]);
  });

  it('replays committed ids after Redis has lost everything, sold out or not', async () => {
    const { redis, stock, dataSource, stored } = await onPrivateRedis();
    await stock.create('a', { stock: 20 });
    const buy = (id) =>
      id % 3 ? stock.deduct(one(), { id }) : dataSource.transaction((tx) => stock.deduct(one(), { id, tx }));
    const replays = async (count) => {
      await redis.command('FLUSHALL');
      return (await Promise.all(times(count, buy))).map(({ replayed }) => replayed);
    };
    await replays(4);
    expect(await replays(12)).toEqual(times(12, (id) => id < 4));
    await stock.deduct(one('a', 8));
    expect([await replays(12), await stored()]).toEqual([times(12, () => true), [0, 0, 20]]);
  });

  it('passes the check of a committed id that Redis has forgotten', async () => {
    const { redis, stock } = await onPrivateRedis();
    await stock.create('a', { stock: 1 });
    await stock.reserve(one(), { id: 'x' });
    await redis.command('FLUSHALL');
    const results = await Promise.all(['x', 'y'].map((id) => stock.tryCheck(one(), { id })));
    expect(results.map(({ ok }) => ok)).toEqual([true, false]);
  });

  it('lets SQL refuse the units, caps, ids and endings that a flushed Redis admits twice', async () => {
    const { redis, stock, dataSource, stored, figures } = await onPrivateRedis();
    const conflicts = recordEvents('stock-conflict');
    await Promise.all([stock.create('a', { stock: 1 }), stock.create('b', { stock: 1 })]);
    await Promise.all([stock.create('capped', { stock: 9, perBuyer: 1 }), stock.create('c', { stock: 9 })]);
    await stock.reserve(one('c'), { id: 'r' });
    const calls = [
      (tx?) => stock.deduct(one('a'), { tx }),
      (tx?) => stock.deduct([...one('b'), ...one('c')], { tx }),
      (tx?) => stock.deduct(one('capped'), { buyer: 'ann', tx }),
      (tx?) => stock.deduct(one('c'), { id: 'x', tx }),
      (tx?) => stock.release('r', { tx }),
    ];
    const forgotten = await Promise.all(calls.map((call) => openTransaction(dataSource, call)));
    await redis.command('FLUSHALL');
    for (const call of calls) await call();
    for (const { commit } of forgotten) expect(await codeOf(commit())).toBe('STOCK_CONFLICT');
    expect(conflicts.map(({ sku }) => sku)).toEqual(['a', 'b', 'capped']);
    const skus = ['a', 'b', 'capped', 'c'];
    const expected = [
      [0, 0, 1],
      [0, 0, 1],
      [8, 0, 1],
      [7, 0, 2],
    ];
    expect(await Promise.all(skus.map(stored))).toEqual(expected);
    expect(await Promise.all(skus.map(figures))).toEqual(expected);
  });

  it('reads a copy that is below zero as zero', async () => {
    const { redis, stock, figures } = await onPrivateRedis();
    await stock.create('a', { stock: 5 });
    await stock.get('a');
    const [key] = (await redis.command('KEYS', '*item:a')) as string[];
    await redis.command('HSET', key!, 'stock', '-3', 'reserved', '-1', 'sold', '2');
    expect(await figures()).toEqual([0, 0, 2]);
  });

  it('refuses only the surplus of a group when Redis admits too many', async () => {
    const { stock, dataSource, figures } = await openShop({ database: await newDatabase() }, NEVER_HEALS);
    await stock.create('a', { stock: 30 });
    await stock.get('a');
    await dataSource.query('UPDATE redis_toolkit_stock_items SET stock = 7');
    const results = await Promise.all(times(30, (id) => stock.tryDeduct(one(), id % 2 ? { id } : {})));
    expect([countOk(results), await figures()]).toEqual([7, [0, 0, 7]]);
  });

  it.each([
    ['reply', 'loseReply', true],
    ['request', 'loseRequest', false],
  ])(
    "gives nothing back blindly when COMMIT's %s is lost, and a retry deducts once",
    async (_, fault, replayed) => {
      const proxy = await faultProxy(await newDatabase());
      const { stock, dataSource, stored } = await openShop(
        { database: proxy.url },
        { refresh: '1h', hold: '500ms' },
      );
      await stock.create('a', { stock: 4 });
      void proxy[fault](OWN_COMMIT);
      expect(await codeOf(stock.deduct(one(), { id: 'x' }))).toBe('OUTCOME_UNKNOWN');
      void proxy[fault](/COMMIT\b/);
      await expect(dataSource.transaction((tx) => stock.deduct(one(), { id: 'y', tx }))).rejects.toThrow();
      expect((await stock.get('a'))!.stock).toBe(2);
      const retries = await Promise.all(['x', 'y'].map((id) => stock.deduct(one(), { id })));
      expect([retries, await stored()]).toMatchObject([
        [{ replayed }, { replayed }],
        [2, 0, 2],
      ]);
    },
  );

  it('says that the outcome is unknown when a lone UPDATE gets no answer, and does not repeat it', async () => {
    const proxy = await faultProxy(await newDatabase());
    const { stock, stored } = await openShop({ database: proxy.url }, NEVER_HEALS);
    await stock.create('a', { stock: 4 });
    void proxy.loseReply(/UPDATE/);
    expect(await codeOf(stock.deduct(one()))).toBe('OUTCOME_UNKNOWN');
    await eventually(async () => expect(await stored()).toEqual([3, 0, 1]));
  });

  it('says that the outcome is unknown when a create gets no answer, and then finds the SKU', async () => {
    const proxy = await faultProxy(await newDatabase());
    const { stock } = await openShop({ database: proxy.url }, NEVER_HEALS);
    expect(await stock.get('a')).toBeNull();
    void proxy.loseReply(/INSERT/);
    expect(await codeOf(stock.create('a', { stock: 4 }))).toBe('OUTCOME_UNKNOWN');
    expect([await stock.create('a', { stock: 9 }), await stock.get('a')]).toMatchObject([
      false,
      { stock: 4 },
    ]);
  });

  it('puts back on sale the units of a COMMIT that never landed', async () => {
    const proxy = await faultProxy(await newDatabase());
    const { stock, dataSource, stored } = await openShop({ database: proxy.url }, HEALS_SOON);
    await stock.create('a', { stock: 1 });
    void proxy.loseRequest(/COMMIT\b/);
    await expect(dataSource.transaction((tx) => stock.deduct(one(), { tx }))).rejects.toThrow();
    await eventually(async () => (await stock.tryDeduct(one())).ok);
    expect(await stored()).toEqual([0, 0, 1]);
  });
});

describe('the load on SQL', () => {
  async function setUp(app = {}) {
    const queries: string[] = [];
    const around = (method, _, proceed) => (queries.push(method), proceed());
    return {
      queries,
      ...(await openShop({ database: await newDatabase(), ...app }, { ...NEVER_HEALS, around })),
    };
  }

  it('is nothing for sold-out attempts, and one shared lookup for hundreds that have an id', async () => {
    const { stock, queries } = await setUp();
    await stock.create('a', { stock: 1 });
    await stock.deduct(one());
    queries.length = 0;
    expect(countOk(await Promise.all(times(2000, () => stock.tryDeduct(one()))))).toBe(0);
    expect(queries).toEqual([]);
    expect(countOk(await Promise.all(times(2000, (id) => stock.tryDeduct(one(), { id }))))).toBe(0);
    expect(new Set(queries)).toEqual(new Set(['entries']));
    // Even if each batch from Redis came back alone.
    expect(queries.length).toBeLessThanOrEqual(63);
  });

  it('is one query at a time, however refused attempts keep coming', async () => {
    let [running, most] = [0, 0];
    const around = (method, _, proceed) => {
      if (method !== 'entries') return proceed();
      most = Math.max(most, ++running);
      return proceed().finally(() => running--);
    };
    const { stock } = await openShop({ database: await newDatabase() }, { around });
    await stock.create('a', { stock: 0 });
    const keepTrying = async (caller) => {
      const method = caller % 2 ? 'tryDeduct' : 'tryCheck';
      for (let at = 0; at < 20; at++) await stock[method](one(), { id: `${caller}.${at}` });
    };
    await Promise.all(times(100, keepTrying));
    expect(most).toBe(1);
  });

  it('is one commit for many winners', async () => {
    const { stock, queries } = await setUp();
    await stock.create('a', { stock: 640 });
    await stock.get('a');
    await Promise.all(times(640, (id) => stock.deduct(one(), { id })));
    expect(queries.filter((method) => method === 'apply').length).toBeLessThanOrEqual(20);
  });

  it('is one load of a SKU, known or not, however many apps and callers ask', async () => {
    const app = { prefix: newPrefix(), database: await newDatabase() };
    const loaded: string[] = [];
    const around = (method, [skus], proceed) => (method === 'items' && loaded.push(...skus), proceed());
    const shops = [
      await openShop(app, { ...NEVER_HEALS, around }),
      await openShop(app, { ...NEVER_HEALS, around }),
    ];
    await shops[0]!.stock.create('a', { stock: 1 });
    const ask = (at) => shops[at % 2]!.stock.getMany(['a', 'unknown']);
    await Promise.all(times(200, ask));
    await Promise.all(times(200, ask));
    expect(loaded.sort()).toEqual(['a', 'unknown']);
  });

  it('is a few shared queries for a flood of different unknown SKUs', async () => {
    const { stock, queries } = await setUp();
    const results = await Promise.all(times(2000, (at) => stock.tryDeduct(one(`made-up-${at}`))));
    expect(results.filter((result) => !result.ok && result.reason === 'unknown-sku')).toHaveLength(2000);
    expect(queries.length).toBeLessThanOrEqual(63);
  });
});

describe('a copy in Redis', () => {
  /** Holds the next call of `method` after it has reached SQL. */
  async function setUp(units: number) {
    let pausing;
    const around = async (method, _, proceed) => {
      const pause = pausing?.method === method ? pausing : undefined;
      if (pause) pausing = undefined;
      const result = await proceed();
      pause?.reached.open();
      await pause?.resume.opened;
      return result;
    };
    const shop = await openShop({ database: await newDatabase() }, { ...NEVER_HEALS, around });
    await shop.stock.create('a', { stock: units });
    const pauseAfter = (method) => (pausing = { method, reached: gate(), resume: gate() });
    return { ...shop, pauseAfter };
  }

  it('counts an attempt once when it is loaded between its COMMIT and its end', async () => {
    const { stock, figures, pauseAfter } = await setUp(2);
    const pause = pauseAfter('apply');
    const sale = stock.deduct(one());
    await pause.reached.opened;
    await stock.resync('a');
    expect((await figures())[0]).toBe(1);
    pause.resume.open();
    await sale;
    expect(await figures()).toEqual([1, 0, 1]);
  });

  it.each([
    [-1, 1],
    [3, 5],
  ])('keeps a change of %i that commits while an older row is on its way', async (change, left) => {
    const { stock, dataSource, figures, pauseAfter } = await setUp(2);
    const open = await openTransaction(dataSource, (tx) => stock.adjust('a', change, { tx }));
    await stock.resync('a');
    const pause = pauseAfter('items');
    const reading = figures();
    await pause.reached.opened;
    await open.commit();
    pause.resume.open();
    expect(await reading).toEqual([left, 0, 0]);
  });

  it('does not take a price from a load that an update overtook', async () => {
    const { stock, dataSource, pauseAfter } = await setUp(2);
    const open = await openTransaction(dataSource, (tx) => stock.update('a', { price: '5' }, { tx }));
    await stock.resync('a');
    const pause = pauseAfter('items');
    const reading = stock.get('a');
    await pause.reached.opened;
    await open.commit();
    pause.resume.open();
    expect((await reading)!.price).toBe('5');
  });

  it('admits an order although each of its copies takes longer than refresh to load', async () => {
    let loads = 0;
    const around = async (method, _, proceed) => {
      if (method !== 'items' && method !== 'bought') return proceed();
      if (++loads > 8) throw new Error('the copies are loaded again and again');
      return sleep(40).then(proceed);
    };
    const { stock } = await openShop({ database: await newDatabase() }, { refresh: '20ms', around });
    await stock.create('a', { stock: 1, perBuyer: 1 });
    expect(await codeOf(stock.deduct(one(), { buyer: 'ann' }))).toBe('no error');
  });

  it('leaves no key in Redis that never expires', async () => {
    const prefix = newPrefix();
    const redis = await privateRedis();
    const { stock } = await openShop({ database: await newDatabase(), redis: redis.url, prefix });
    await stock.create('a', { stock: 5, perBuyer: 3 });
    await stock.reserve(one(), { id: 'r', buyer: 'ann' });
    await stock.get('unknown');
    await stock.release('r');
    const client = redisClient(redis.url);
    const keys = await client.keys('*stock*');
    expect(keys.length).toBeGreaterThan(3);
    expect(await Promise.all(keys.map((key) => client.pttl(key)))).not.toContain(-1);
  });
});

it("never expires a sale that has the id of an evicted reservation, with durability 'redis'", async () => {
  const [redis, prefix] = [await privateRedis(), newPrefix()];
  const { stock, figures } = await openShop({ redis: redis.url, prefix }, NEVER_HEALS);
  await stock.create('a', { stock: 3 });
  await stock.reserve(one(), { id: 'x', ttl: '1ms' });
  const client = redisClient(redis.url);
  await client.del(await client.keys('*:id:x'));
  await stock.deduct(one(), { id: 'x' });
  await stock.reserve(one(), { id: 'later', ttl: '1ms' });
  const expired = recordEvents('reservation-expired');
  await openShop({ redis: redis.url, prefix }, HEALS_SOON);
  await eventually(() => expired.some(({ id }) => id === 'later'));
  expect(await figures()).toEqual([1, 1, 1]);
});

describe('an outage', () => {
  it('of Redis refuses changes as not applied, and does not fail a COMMIT that was admitted', async () => {
    const redis = await privateRedis();
    const app = { database: await newDatabase(), redis: redis.url, timeout: '1s' } as const;
    const { stock, dataSource, stored, figures } = await openShop(app, HEALS_SOON);
    await stock.create('a', { stock: 5 });
    const open = await openTransaction(dataSource, (tx) => stock.deduct(one(), { tx }));
    redis.freeze();
    const [code] = await Promise.all([codeOf(stock.deduct(one())), open.commit()]);
    redis.thaw();
    expect([code, await stored()]).toEqual(['REDIS_UNAVAILABLE', [4, 0, 1]]);
    await eventually(async () => expect(await figures()).toEqual([4, 0, 1]));
  });

  it('of Redis does not stop the replay of a confirm', async () => {
    const [redis, database] = await Promise.all([privateRedis(), newDatabase()]);
    const { stock } = await openShop({ database, redis: redis.url, timeout: '500ms' }, NEVER_HEALS);
    await stock.create('a', { stock: 1 });
    await stock.reserve(one(), { id: 'r', ttl: '1m' });
    await stock.confirm('r');
    await redis.kill();
    expect(await codeOf(stock.get('a'))).toBe('REDIS_UNAVAILABLE');
    expect(await stock.confirm('r')).toMatchObject({ replayed: true });
  });

  it('of SQL fails a change as not applied, and frees its units and its id at once', async () => {
    const proxy = await faultProxy(await newDatabase());
    const { stock, figures } = await openShop({ database: proxy.url }, NEVER_HEALS);
    await stock.create('a', { stock: 1 });
    await stock.get('a');
    proxy.refuse();
    // First, so that the pool has noticed. A write to a connection that has only just died is OUTCOME_UNKNOWN.
    expect(await codeOf(stock.get('b'))).toBe('STORE_UNAVAILABLE');
    expect(await codeOf(stock.deduct(one(), { id: 'x' }))).toBe('STORE_UNAVAILABLE');
    proxy.restore();
    expect(await figures()).toEqual([1, 0, 0]);
    expect((await stock.deduct(one(), { id: 'x' })).replayed).toBe(false);
  });
});
