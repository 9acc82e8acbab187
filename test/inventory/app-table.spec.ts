import { EntitySchema } from 'typeorm';
import { DATABASES } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { codeOf, countOk, one, openShop, openTransaction } from './shop.js';

const Product = new EntitySchema<Record<string, unknown>>({
  name: 'Product',
  tableName: 'Order Products',
  columns: {
    id: { type: Number, primary: true, generated: true },
    code: { type: String, length: 20, unique: true, name: 'Item Code' },
    left: { type: Number, nullable: true, update: false },
    cost: { type: 'decimal', precision: 20, scale: 2, nullable: true },
    deletedAt: { type: Date, deleteDate: true, nullable: true },
  },
});

const Ticket = new EntitySchema<Record<string, unknown>>({
  name: 'Ticket',
  columns: {
    id: { type: 'uuid', primary: true, generated: 'uuid' },
    seats: { type: 'bigint', update: false },
    printed: { type: 'bigint', nullable: true },
    title: { type: String },
  },
});

const Sale = new EntitySchema<Record<string, unknown>>({
  name: 'Sale',
  columns: { id: { type: Number, primary: true } },
  relations: { product: { type: 'many-to-one', target: 'Product' } },
});

const table = { entity: Product, sku: 'code', stock: 'left', price: 'cost' };

describe.each(DATABASES)("stock in the app's table on $name", ({ newDatabase, dialect }) => {
  async function setUp(options = {}) {
    const app = { database: await newDatabase(), typeorm: { entities: [Product, Ticket, Sale] } };
    const shop = await openShop(app, { table, refresh: '1h', ...options });
    const products = shop.dataSource.getRepository(Product);
    await products.insert([
      { code: 'a', left: 10, cost: '123456789012345678.90' },
      { code: 'b', left: 10 },
    ]);
    const quoted = (name) => shop.dataSource.driver.escape(name);
    const restock = (units) =>
      shop.dataSource.query(
        `UPDATE ${quoted('Order Products')} SET ${quoted('left')} = ${units} WHERE id = 1`,
      );
    return {
      ...shop,
      products,
      restock,
      left: async (code = 'a') => (await products.findOneBy({ code }))!.left,
    };
  }

  it('sells, reserves, caps and refunds from its columns', async () => {
    const { stock, dataSource, left } = await setUp();
    await stock.update('a', { perBuyer: 3 });
    const lines = [...one('b', 2), ...one('a')];
    const buy = (id) => dataSource.transaction((tx) => stock.tryReserve(lines, { id, buyer: 'ann', tx }));
    const results = await Promise.all(times(8, buy));
    const id = results.findIndex(({ ok }) => ok);
    expect((await stock.confirm(id)).lines[1]!.price).toBe('123456789012345678.90');
    await stock.refund(id, { lines: one('b') });
    await stock.update('b', { price: '7.5' });
    expect([countOk(results), await left('a'), await left('b')]).toEqual([3, 7, 5]);
    expect(await stock.get('b')).toEqual({ stock: 5, reserved: 4, sold: 1, price: '7.50', perBuyer: null });
  });

  it('does not deadlock orders that have a foreign key to their product', async () => {
    const { stock, dataSource, left } = await setUp();
    const buy = (id) =>
      dataSource.transaction(async (tx) => {
        await stock.deduct([...one('a'), ...one('b')], { id, tx });
        await tx.insert(Sale, { id, product: { id: 1 } });
      });
    await Promise.all(times(10, buy));
    expect(await left()).toBe(0);
  });

  it("does not deadlock such an order with the release of its buyer's older one", async () => {
    const { stock, dataSource, left } = await setUp();
    await stock.update('a', { perBuyer: 5 });
    await stock.reserve(one(), { id: 'old', buyer: 'ann' });
    const order = await openTransaction(dataSource, (tx) => stock.deduct(one(), { buyer: 'ann', tx }));
    let released = false;
    const release = stock.release('old').finally(() => (released = true));
    const waiting = `SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND time_ms > 20 AND info LIKE '%Products%' AND id <> CONNECTION_ID()`;
    await eventually(
      async () => released || (dialect === 'mysql' && (await dataSource.query(waiting)).length > 0),
    );
    await order.commit();
    await release;
    expect(await left()).toBe(9);
  });

  it('shows an outside write at once after resync, and never oversells before', async () => {
    const { stock, restock, figures, left } = await setUp();
    await stock.deduct(one());
    await restock(50);
    await stock.resync('a');
    expect(await figures()).toEqual([50, 0, 1]);
    await restock(2);
    expect([countOk(await Promise.all(times(9, () => stock.tryDeduct(one())))), await left()]).toEqual([
      2, 0,
    ]);
  });

  it('shows new rows and restocking by itself, even when sold out', async () => {
    const { stock, products, restock } = await setUp({ refresh: '20ms' });
    await stock.deduct(one('a', 10));
    expect(await stock.get('c')).toBeNull();
    await restock(1);
    await products.insert({ code: 'c', left: 1 });
    await eventually(async () => (await stock.tryDeduct([...one('a'), ...one('c')])).ok);
  });

  it("knows a SKU only by its exact text, whatever the column's collation or type", async () => {
    const { stock, inventories, dataSource } = await setUp();
    if (dialect === 'mysql')
      await dataSource.query('ALTER TABLE `Order Products` CONVERT TO CHARACTER SET latin1');
    const known = (items) => items.map((item) => item !== null);
    expect(known(await stock.getMany(['a', 'A', 'a ', 'á', '库🛒', 'a'.repeat(99)]))).toEqual(
      times(6, (at) => at === 0),
    );
    const byNumber = inventories.define('by number', { table: { ...table, sku: 'id' } });
    expect(known(await byNumber.getMany([1, '01', '1x', '1.0', 2 ** 40]))).toEqual(
      times(5, (at) => at === 0),
    );
    await byNumber.deduct([...one('1', 2), ...one('2', 3)]);

    const id = 'a0000000-0000-4000-8000-000000000000';
    await dataSource.manager.insert(Ticket, { id, seats: 3, title: 'Gala' });
    const byUuid = inventories.define('by uuid', { table: { entity: 'Ticket', sku: 'id', stock: 'seats' } });
    expect(known(await byUuid.getMany([id, 'nonsense', id.toUpperCase()]))).toEqual([true, false, false]);
    expect(await byUuid.create(id, { stock: 9 })).toBe(false);
    expect((await byUuid.deduct(one(id))).lines).toEqual([{ sku: id, quantity: 1, price: null }]);
  });

  it('creates a row only if there is none', async () => {
    const { stock, left } = await setUp();
    const created = await Promise.all(
      times(4, () => stock.create('c', { stock: 4, price: '1.10', perBuyer: 2 })),
    );
    expect([created.filter(Boolean).length, await stock.create('a', { stock: 1 }), await left()]).toEqual([
      1,
      false,
      10,
    ]);
    expect(await stock.get('c')).toEqual({ stock: 4, reserved: 0, sold: 0, price: '1.10', perBuyer: 2 });
  });

  it('creates no row when a rollback overtakes the call', async () => {
    const { stock, products, rolledBack } = await setUp();
    let call;
    await rolledBack((tx) => void (call = codeOf(stock.create('c', { stock: 4 }, { tx }))));
    await call;
    expect(await products.countBy({ code: 'c' })).toBe(0);
  });

  it('fails alone a change that does not fit its column', async () => {
    const { stock, left } = await setUp();
    const calls = [
      stock.deduct(one()),
      stock.adjust('b', 2 ** 40),
      stock.update('b', { price: '1.005' }),
      stock.deduct(one()),
    ];
    expect(await Promise.all(calls.map(codeOf))).toEqual([
      'no error',
      'STORE_UNAVAILABLE',
      'INVALID_ARGUMENT',
      'no error',
    ]);
    expect([await left('a'), await left('b')]).toEqual([8, 10]);
  });

  it('stops selling a deleted row, and still ends its reservations', async () => {
    const { stock, products, left } = await setUp();
    await stock.reserve([...one('a'), ...one('b')], { id: 'gone' });
    await stock.reserve(one('b', 2), { id: 'hidden' });
    await Promise.all([products.delete({ code: 'a' }), products.softDelete({ code: 'b' })]);
    await Promise.all([stock.resync('a'), stock.resync('b')]);
    expect(await stock.tryDeduct(one('b'))).toMatchObject({ reason: 'unknown-sku' });
    for (const id of ['gone', 'hidden']) expect((await stock.release(id)).released).toBe(true);
    await products.restore({ code: 'b' });
    expect(await left('b')).toBe(10);
  });

  it('keeps units sold when a product that was loaded earlier is saved', async () => {
    const { stock, products, left } = await setUp();
    const old = await products.findOneBy({ code: 'a' });
    await stock.deduct(one('a', 2));
    await products.save({ ...old, cost: '1.00' });
    expect(await left()).toBe(8);
  });

  it('names the short SKU, and changes no other, when SQL refuses an order of several', async () => {
    const { stock, dataSource, restock, left } = await setUp();
    const lines = [...one('b'), ...one('a', 3)];
    await stock.create('0', { stock: 5 });
    await stock.reserve(one('b'), { id: 'r' });
    await stock.get('a');
    await restock(2);
    const open = await openTransaction(dataSource, async (tx) => {
      await stock.release('r', { tx });
      await stock.deduct([...one('0', 5), ...one('a', 3)], { id: 'x', tx });
    });
    await expect(open.commit()).rejects.toMatchObject({ refusal: { sku: 'a' } });
    await restock(10);
    await stock.get('a');
    await restock(2);
    expect(await stock.tryDeduct(lines, { id: 'y' })).toMatchObject({ ok: false, sku: 'a' });
    expect([await left('0'), await left('a'), await left('b')]).toEqual([5, 2, 9]);
  });

  it('names the mistake in the option', async () => {
    const { inventories } = await setUp();
    const define = (change) => () => inventories.define('wrong', { table: { ...table, ...change } });
    expect(define({ entity: 'Nothing' })).toThrow('not an entity');
    expect(define({ stock: 'quantity' })).toThrow('one of id, code, left');
    expect(define({ stock: 'cost' })).toThrow('integer column');
    expect(define({ stock: 'id' })).toThrow('needs update: false on Product.id');
    // Copied with another type, the example would have `synchronize` drop the column.
    expect(define({ entity: Ticket, sku: 'id', stock: 'printed', price: undefined })).toThrow(
      "@Column({ type: 'bigint', update: false })",
    );
    expect(define({ sku: 'left' })).toThrow('unique');
    expect(define({ sku: undefined })).toThrow('sku must be a string');
  });
});
