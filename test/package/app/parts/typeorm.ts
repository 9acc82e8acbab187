import { deepStrictEqual as equal, rejects } from 'node:assert';
import { TypeOrmModule } from '@nestjs/typeorm';
import { RedisCaches, RedisCounters, RedisInventories, RedisSerials } from 'nestjs-redis-toolkit';
import {
  afterCompletion,
  CreateRedisToolkitTables,
  RedisToolkitTypeOrmModule,
  TransactionRunner,
} from 'nestjs-redis-toolkit/typeorm';
import { Column, DataSource, Entity, PrimaryColumn, type EntityManager } from 'typeorm';
import type { Part } from '../part.js';
import { handles, Shop } from '../shop.js';

@Entity('products')
class Product {
  @PrimaryColumn() id!: string;
  @Column() name!: string;
  @Column({ update: false }) stock!: number;
  @Column({ default: 0, update: false }) views!: number;
}

const url = process.env.DATABASE_URL!;

export const part: Part = {
  imports: [
    TypeOrmModule.forRoot({
      type: url.startsWith('postgres') ? 'postgres' : 'mariadb',
      url,
      entities: [Product],
      synchronize: true,
      migrations: [CreateRedisToolkitTables],
      migrationsRun: true,
      retryAttempts: 0,
    }),
    RedisToolkitTypeOrmModule.forRoot(),
    handles('store'),
  ],

  async check(app) {
    const { locks } = app.get(Shop);
    const dataSource = app.get(DataSource);
    const rows = dataSource.getRepository(Product);
    const invoices = app.get(RedisSerials).define('invoice', { mode: 'gapless', format: 'INV{seq:3}' });
    const views = app
      .get(RedisCounters)
      .define('product', { column: { entity: Product, property: 'views' } });
    const stock = app
      .get(RedisInventories)
      .define('products', { table: { entity: Product, sku: 'id', stock: 'stock' } });
    const products = app
      .get(RedisCaches)
      .define('product', { entity: Product, load: (id: string) => rows.findOneBy({ id }), ttl: '10m' });
    const cachedName = async () => (await products.get('mug'))?.name;
    await rows.save({ id: 'mug', name: 'Mug', stock: 5 });
    equal(await cachedName(), 'Mug');

    const outcomes: string[] = [];
    async function sell(tx: EntityManager) {
      afterCompletion(tx, (outcome) => outcomes.push(outcome));
      await stock.deduct([{ sku: 'mug', quantity: 2 }], { id: 'sale', tx });
      await views.record({ id: 'mug', eventId: 'sale' }, { tx });
      await tx.update(Product, { id: 'mug' }, { name: 'Cup' });
      return invoices.next({ tx });
    }

    const abandoned = dataSource.transaction(async (tx) => {
      await locks.acquire('mug', { tx });
      await sell(tx);
      throw new Error('abandoned');
    });
    await rejects(abandoned, /abandoned/);
    equal(await cachedName(), 'Mug');

    equal(await app.get(TransactionRunner).run({ lock: 'mug' }, sell), 'INV001');
    equal(outcomes, ['rolledBack', 'committed']);
    equal(await cachedName(), 'Cup');
    equal({ ...(await rows.findOneBy({ id: 'mug' })) }, { id: 'mug', name: 'Cup', stock: 3, views: 1 });
    equal((await locks.inspect('mug')).holders.length, 0);

    await rows.save({ id: 'mug', name: 'Beaker' });
    equal(await cachedName(), 'Beaker');
  },
};
