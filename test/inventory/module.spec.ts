import { Injectable } from '@nestjs/common';
import {
  getInventoryToken,
  InjectInventory,
  RedisInventories,
  RedisToolkitModule,
  type Inventory,
} from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { newDatabase } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { countOk, one, openShop } from './shop.js';

@Injectable()
class Orders {
  constructor(@InjectInventory('main') readonly stock: Inventory) {}
}

it('injects a declared inventory, whose reservations expire by themselves', async () => {
  const expired: string[] = [];
  const main = { durability: 'redis', refresh: '20ms', onExpired: (id) => expired.push(id) } as const;
  const app = await createApp({
    imports: [RedisToolkitModule.forFeature({ inventories: { main } })],
    providers: [Orders],
  });
  const { stock } = app.get(Orders);
  expect(stock).toBe(app.get(getInventoryToken('main')));
  await stock.create('a', { stock: 1 });
  await stock.reserve(one(), { id: '订单 1', ttl: '1ms' });
  await eventually(() => expect(expired).toEqual(['订单 1']));
});

it('refuses a definition with no store, a wrong option or a name in use', async () => {
  const inventories = (await createApp()).get(RedisInventories);
  const table = { entity: 'Product', sku: 'id', stock: 'stock' };
  expect(() => inventories.define('a')).toThrow('needs a store');
  expect(() => inventories.define('a', { keepIds: 30 as never })).toThrow('keepIds must be a duration');
  expect(() => inventories.define('a', { durability: 'redis', table })).toThrow('no table');
  inventories.define('a', { durability: 'redis' });
  expect(() => inventories.define('a', { durability: 'redis' })).toThrow('twice');
});

it('keeps its stock when the prefix changes, and finishes calls in flight at shutdown', async () => {
  const database = await newDatabase();
  const { app, stock } = await openShop({ database, prefix: newPrefix() });
  await stock.create('a', { stock: 100 });
  await stock.get('a');
  const sales = Promise.all(times(50, (id) => stock.tryDeduct(one(), { id })));
  await app.close();
  expect(countOk(await sales)).toBe(50);
  expect(await (await openShop({ database, prefix: newPrefix() })).figures()).toEqual([50, 0, 50]);
});
