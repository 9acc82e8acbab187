import mysql from 'mysql2';
import { INVENTORY_STORE, type InventoryStore } from 'nestjs-redis-toolkit';
import { EntitySchema } from 'typeorm';
import { DATABASES } from '../support/servers.js';
import { times } from '../support/wait.js';
import { codeOf, one, openShop } from './shop.js';

const NOTHING = { entries: [], buyers: [], items: [] };

describe.each(DATABASES)('the stock store on $name', ({ newDatabase }) => {
  async function setUp() {
    const shop = await openShop({ database: await newDatabase() });
    return { ...shop, rows: shop.app.get<InventoryStore>(INVENTORY_STORE).open('main') };
  }
  const idOf = (at) => String(at).padStart(5, '0');
  const entries = (count, revision) =>
    times(count, (at) => ({
      id: idOf(at),
      revision,
      body: `${revision}.${at}`,
      task: 'prune' as const,
      dueAt: 4e12 + at,
    }));

  it('applies more changes at once than one statement has parameters for', async () => {
    const { rows } = await setUp();
    for (const revision of [1, 2]) await rows.apply({ ...NOTHING, entries: entries(23_000, revision) });
    expect([...(await rows.entries([idOf(0), idOf(22_999)])).values()].sort()).toEqual(['2.0', '2.22999']);
  });

  it('keeps text that looks like SQL, a placeholder or an array as it is', async () => {
    const { stock } = await setUp();
    const texts = ['?', '??', '$1', '$&', 'NULL', '{a,b}', '"', "'", '\\', ' a ', 'A', 'a', '😀', '/*', '--'];
    for (const sku of texts) await stock.create(sku, { stock: 50, perBuyer: 9 });
    const lines = texts.map((sku, at) => ({ sku, quantity: 1 + (at % 3) }));
    await Promise.all(texts.map((id) => stock.reserve(lines, { id, buyer: id })));
    await Promise.all(texts.map((id, at) => (at % 3 ? stock.release(id) : stock.confirm(id))));
    await Promise.all(texts.map((sku, at) => stock.update(sku, { price: `${at}.5` })));
    await Promise.all(texts.map((sku) => stock.resync(sku)));
    expect(await stock.getMany(texts)).toMatchObject(
      lines.map(({ quantity }, at) => ({ stock: 50 - 5 * quantity, reserved: 0, price: `${at}.5` })),
    );
  });

  it('sells from a table whose names hold question marks', async () => {
    const entity = new EntitySchema<Record<string, unknown>>({
      name: 'what?',
      columns: { id: { type: Number, primary: true }, 'left?': { type: Number, update: false } },
    });
    const { stock, figures } = await openShop(
      { database: await newDatabase(), typeorm: { entities: [entity] } },
      { table: { entity, sku: 'id', stock: 'left?' } },
    );
    for (const sku of [1, 2]) await stock.create(sku, { stock: 5 });
    await stock.deduct(
      [1, 2].map((sku) => ({ sku, quantity: sku })),
      { id: 'x' },
    );
    await stock.resync(2);
    expect(await figures('2')).toEqual([3, 0, 2]);
  });

  it('applies nothing when one entry of many is not at the revision before', async () => {
    const { rows, stock, stored } = await setUp();
    await stock.create('a', { stock: 5 });
    await rows.apply({ ...NOTHING, entries: entries(9, 1) });
    const items = [{ sku: 'a', stock: -1, reserved: 0, sold: 1 }];
    expect(await codeOf(rows.apply({ ...NOTHING, entries: entries(10, 2), items }))).toBe('STOCK_CONFLICT');
    expect([await stored(), (await rows.entries([idOf(0)])).get(idOf(0))]).toEqual([[5, 0, 0], '1.0']);
  });
});

it('commits a create and a sale on a MariaDB whose sessions begin with autocommit off', async () => {
  const database = await DATABASES[1].newDatabase();
  const { stored } = await openShop({ database });
  const createPool = (options) =>
    mysql.createPool(options).on('connection', (connection) => connection.query('SET autocommit = 0'));
  const { app, stock } = await openShop({ database, typeorm: { driver: { ...mysql, createPool } } });
  await stock.create('a', { stock: 5 });
  await stock.deduct(one());
  await app.close();
  expect(await stored()).toEqual([4, 0, 1]);
});
