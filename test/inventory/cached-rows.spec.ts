import { RedisCaches, RedisCounters } from 'nestjs-redis-toolkit';
import { EntitySchema } from 'typeorm';
import { DATABASES } from '../support/servers.js';
import { one, openShop } from './shop.js';

const Show = new EntitySchema<{ id: number; code: string; seats: number; price: string; views: number }>({
  name: 'Show',
  columns: {
    id: { type: Number, primary: true, generated: true },
    code: { type: String, length: 20, unique: true, nullable: true },
    seats: { type: Number, update: false },
    price: { type: 'decimal', precision: 8, scale: 2, nullable: true },
    views: { type: Number, default: 0, update: false },
  },
});

describe.each(DATABASES)('a cache of an entity that a store writes to, on $name', ({ newDatabase }) => {
  async function setUp(sku = 'id') {
    const shop = await openShop(
      { database: await newDatabase(), typeorm: { entities: [Show] } },
      { table: { entity: Show, sku, stock: 'seats', price: 'price' } },
    );
    const rows = shop.dataSource.getRepository(Show);
    await rows.insert([
      { code: 'a', seats: 5 },
      { code: 'b', seats: 5 },
    ]);
    const loaded: number[] = [];
    const load = (id: number) => (loaded.push(id), rows.findOneBy({ id }));
    const shows = shop.app.get(RedisCaches).define('show', { entity: Show, load, ttl: '1h', nullTtl: '1h' });
    await shows.getMany([1, 2, 3]);
    loaded.length = 0;
    return { ...shop, shows, loaded };
  }

  it.each([
    ['id', '1', '3'],
    ['code', 'a', 'c'],
  ])('shows each change of stock by %s at once, and keeps the other rows', async (column, sku, newSku) => {
    const { stock, dataSource, shows, loaded } = await setUp(column);
    const changes: [() => Promise<unknown>, object][] = [
      [() => stock.deduct(one(sku)), { seats: 4 }],
      [() => dataSource.transaction((tx) => stock.reserve(one(sku), { id: 'r', tx })), { seats: 3 }],
      [() => stock.release('r'), { seats: 4 }],
      [() => stock.update(sku, { price: '9.50' }), { price: '9.50' }],
    ];
    for (const [change, row] of changes) {
      await change();
      expect(await shows.getMany([1, 2])).toMatchObject([row, { seats: 5 }]);
    }
    expect(loaded).toEqual([1, 1, 1, 1]);
    await stock.create(newSku, { stock: 7 });
    expect(await shows.get(3)).toMatchObject({ seats: 7 });
  });

  it("sees the app's own write whose text looks like a store's", async () => {
    const { dataSource, shows } = await setUp();
    const table = dataSource.driver.escape('show');
    await dataSource.query(`UPDATE ${table} SET code = '/* redis_toolkit */' WHERE id = 1`);
    expect(await shows.get(1)).toMatchObject({ code: '/* redis_toolkit */' });
  });

  it.each(['item', 'buyer'])(
    "keeps the rows of a table named %s when the toolkit's own change",
    async (name) => {
      const entity = new EntitySchema<{ id: number }>({
        name,
        columns: { id: { type: Number, primary: true } },
      });
      const shop = await openShop({ database: await newDatabase(), typeorm: { entities: [entity] } });
      const load = jest.fn((id: number) => ({ id }));
      const cache = shop.app.get(RedisCaches).define(name, { entity, load, ttl: '1h' });
      await shop.stock.create('a', { stock: 5, perBuyer: 2 });
      await cache.get(1);
      await shop.dataSource.transaction((tx) => shop.stock.deduct(one(), { id: 1, buyer: 'ann', tx }));
      await cache.get(1);
      expect(load).toHaveBeenCalledTimes(1);
    },
  );

  it('shows each count that reaches its column, and keeps the other rows', async () => {
    const { app, dataSource, shows, loaded } = await setUp();
    const column = { entity: Show, property: 'views' };
    const views = app.get(RedisCounters).define('views', { column, flushEvery: '1h' });
    const counts = [
      () => views.increment(1).then(() => views.flush()),
      () => views.record({ id: 1, eventId: 'x' }),
      () => dataSource.transaction((tx) => views.record({ id: 1, eventId: 'y' }, { tx })),
    ];
    for (const [at, count] of counts.entries()) {
      await count();
      expect(await shows.getMany([1, 2])).toMatchObject([{ views: at + 1 }, { views: 0 }]);
    }
    expect(loaded).toEqual([1, 1, 1]);
  });
});
