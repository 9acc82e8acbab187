import { DATABASES } from '../support/servers.js';
import { eventually, gate, times } from '../support/wait.js';
import { codeOf, countOk, one, openShop, openTransaction } from './shop.js';

describe.each(DATABASES)('stock in transactions on $name', ({ newDatabase }) => {
  // With these times, nothing here is put right by a refresh or by a hold that runs out.
  async function setUp(units: number, options = {}) {
    const shop = await openShop(
      { database: await newDatabase() },
      { refresh: '1h', hold: '10m', ...options },
    );
    await shop.stock.create('a', { stock: units });
    return shop;
  }

  it('holds units until COMMIT without locking their row, and gives them back on rollback', async () => {
    const { stock, dataSource, figures, stored } = await setUp(2);
    const open = await openTransaction(dataSource, (tx) => stock.deduct(one(), { tx }));
    await dataSource.transaction((tx) => stock.deduct(one(), { tx }));
    expect([(await stock.tryDeduct(one())).ok, await stored()]).toEqual([false, [1, 0, 1]]);
    await open.rollBack();
    expect([await figures(), await stored()]).toEqual([
      [1, 0, 1],
      [1, 0, 1],
    ]);
  });

  it('neither refuses nor conflicts while copies are refreshed under exactly enough buyers', async () => {
    const { stock, dataSource, figures } = await setUp(150);
    let selling = true;
    const refreshing = (async () => {
      while (selling) await stock.resync('a').then(figures.bind(null, 'a'));
    })();
    const buy = (id) => dataSource.transaction((tx) => stock.tryDeduct(one(), { id, tx }));
    const results = await Promise.all(times(180, buy)).finally(() => (selling = false));
    await refreshing;
    expect([countOk(results), await figures()]).toEqual([150, [0, 0, 150]]);
  });

  it.each([
    ['rollBack', false],
    ['commit', true],
  ])(
    'makes a retry wait for the attempt that holds the last unit, which ends in %s',
    async (end, replayed) => {
      const { stock, dataSource, stored } = await setUp(1);
      const first = await openTransaction(dataSource, (tx) => stock.deduct(one(), { id: 'x', tx }));
      const retry = dataSource.transaction((tx) => stock.tryDeduct(one(), { id: 'x', tx }));
      await stock.tryDeduct(one(), { id: 'another' });
      await first[end]();
      expect([await retry, await stored()]).toMatchObject([{ ok: true, replayed }, [0, 0, 1]]);
    },
  );

  it('passes the check of a retry while its first attempt holds the last unit, and no other', async () => {
    const { stock, dataSource } = await setUp(1);
    const first = await openTransaction(dataSource, (tx) => stock.reserve(one(), { id: 'x', tx }));
    const codes = await Promise.all(['y', 'x', 'z'].map((id) => codeOf(stock.check(one(), { id }))));
    await first.rollBack();
    expect(codes).toEqual(['INSUFFICIENT_STOCK', 'no error', 'INSUFFICIENT_STOCK']);
  });

  it('undoes only what a rolled-back savepoint did, at once', async () => {
    const { stock, dataSource, figures, stored, rolledBack } = await setUp(3);
    await dataSource.transaction(async (tx) => {
      await rolledBack((inner) => stock.deduct(one('a', 3), { id: 'x', tx: inner }), tx);
      await stock.reserve(one(), { id: 'r', tx });
      await rolledBack((inner) => stock.confirm('r', { tx: inner }), tx);
      await tx.transaction((inner) => stock.deduct(one('a', 2), { id: 'x', tx: inner }));
    });
    expect([await figures(), await stored()]).toEqual([
      [0, 1, 2],
      [0, 1, 2],
    ]);
  });

  it('lets a transaction build on its own changes, which others see only after COMMIT', async () => {
    const { stock, dataSource, figures, stored } = await setUp(2);
    await stock.update('a', { perBuyer: 2 });
    await stock.reserve(one('a', 2), { id: 'cart', buyer: 'ann' });
    await dataSource.transaction(async (tx) => {
      await stock.release('cart', { tx });
      expect((await stock.tryDeduct(one(), { buyer: 'bob' })).ok).toBe(false);
      const twins = await Promise.all(
        times(2, () => stock.reserve(one('a', 2), { id: 'r', buyer: 'ann', tx })),
      );
      expect(twins.filter(({ replayed }) => replayed)).toHaveLength(1);
      await stock.confirm('r', { tx });
      await stock.refund('r', { lines: one(), tx });
    });
    expect([await figures(), await stored()]).toEqual([
      [1, 0, 1],
      [1, 0, 1],
    ]);
  });

  it('rolls back create, update and adjust with their transaction', async () => {
    const { stock, dataSource, rolledBack } = await setUp(1);
    const work = async (tx) => {
      await stock.create('b', { stock: 1 }, { tx });
      await stock.update('a', { price: '2' }, { tx });
      await stock.adjust('a', 4, { tx });
    };
    await rolledBack(work);
    expect(await stock.getMany(['a', 'b'])).toMatchObject([{ stock: 1, price: null }, null]);
    await dataSource.transaction(work);
    expect(await stock.getMany(['a', 'b'])).toMatchObject([{ stock: 5, price: '2' }, { stock: 1 }]);
  });

  it('never deadlocks, whatever the order of SKUs and inventories in a transaction', async () => {
    const { stock, inventories, dataSource, stored } = await setUp(100);
    const other = inventories.define('other');
    await Promise.all([stock.create('b', { stock: 100 }), other.create('a', { stock: 100 })]);
    const steps = [
      (tx) => stock.deduct(one('a'), { tx }),
      (tx) => stock.deduct(one('b'), { tx }),
      (tx) => other.deduct(one('a'), { tx }),
    ];
    const buy = (at) =>
      dataSource.transaction(async (tx) => {
        for (const step of at % 2 ? steps : steps.toReversed()) await step(tx);
      });
    await Promise.all(times(40, buy));
    expect(await stored('b')).toEqual([60, 0, 40]);
  });

  it("refuses a buyer's second transaction at the call, not at COMMIT", async () => {
    const { stock, dataSource } = await setUp(9);
    await stock.update('a', { perBuyer: 1 });
    const first = await openTransaction(dataSource, (tx) => stock.deduct(one(), { buyer: 'ann', tx }));
    const second = await dataSource.transaction((tx) => stock.tryDeduct(one(), { buyer: 'ann', tx }));
    await first.commit();
    expect(second).toMatchObject({ reason: 'buyer-limit' });
  });

  it('lets a timely confirm win although it commits late, and tells a late twin so', async () => {
    const { stock, dataSource, stored } = await setUp(2, { refresh: '20ms' });
    const { expiresAt } = await stock.reserve(one(), { id: 'r', ttl: '2s' });
    const payment = await openTransaction(dataSource, (tx) => stock.confirm('r', { tx }));
    await eventually(() => Date.now() > expiresAt.getTime());
    const twin = stock.confirm('r');
    await stock.reserve(one(), { id: 'swept', ttl: '1ms' });
    await eventually(async () => (await stored())[0] === 1);
    await payment.commit();
    expect([await twin, await stored()]).toMatchObject([{ replayed: true }, [1, 0, 1]]);
  });

  it('fails at COMMIT, and oversells nothing, when a transaction outlives its hold', async () => {
    const { stock, dataSource, stored } = await setUp(1, { refresh: '20ms', hold: '100ms' });
    const slow = await openTransaction(dataSource, (tx) => stock.deduct(one(), { tx }));
    await eventually(async () => (await stock.tryDeduct(one())).ok);
    expect([await codeOf(slow.commit()), await stored()]).toEqual(['STOCK_CONFLICT', [0, 0, 1]]);
  });

  it('commits a call that nobody awaited, and holds nothing for one that a rollback overtook', async () => {
    const { stock, dataSource, figures, stored, rolledBack } = await setUp(5);
    await dataSource.transaction(async (tx) => void stock.deduct(one(), { id: 'x', tx }));
    const call = gate<string>();
    await rolledBack((tx) => void codeOf(stock.deduct(one(), { id: 'y', tx })).then(call.open));
    await call.opened;
    await eventually(async () =>
      expect([await figures(), await stored()]).toEqual([
        [4, 0, 1],
        [4, 0, 1],
      ]),
    );
  });

  it('rejects a tx that is not open, or is passed in place of the options', async () => {
    const { stock, inventories, dataSource, figures } = await setUp(1);
    expect(await codeOf(stock.deduct(one(), { tx: dataSource.manager }))).toBe('NOT_IN_TRANSACTION');
    const volatile = inventories.define('volatile', { durability: 'redis' });
    await dataSource.transaction(async (tx) => {
      expect(await codeOf(stock.deduct(one(), tx as never))).toBe('INVALID_ARGUMENT');
      expect(await codeOf(volatile.deduct(one(), { tx }))).toBe('TX_UNSUPPORTED');
    });
    expect(await figures()).toEqual([1, 0, 0]);
  });
});
