import { DataSource } from 'typeorm';
import { RedisInventories, type InventoryOptions } from 'nestjs-redis-toolkit';
import { createApp } from '../support/app.js';
import type { AppOptions } from '../support/boot.js';
import { onCleanup } from '../support/cleanup.js';
import { DATABASES } from '../support/servers.js';
import { watchedStore } from './watched-store.js';

export const one = (sku = 'a', quantity = 1) => [{ sku, quantity }];

export const codeOf = (promise: Promise<unknown>) =>
  promise.then(
    () => 'no error',
    (error) => error.code ?? error.message,
  );

export const countOk = (results: { ok: boolean }[]) => results.filter(({ ok }) => ok).length;

/** An app with one inventory. With no database, the inventory has `durability: 'redis'`. */
export async function openShop(
  app: Partial<AppOptions>,
  { around, ...options }: InventoryOptions & { around? } = {},
) {
  const context = await createApp(app);
  if (around) options.store = watchedStore(context, around);
  const inventories = context.get(RedisInventories);
  const stock = inventories.define('main', { durability: app.database ? 'store' : 'redis', ...options });
  const dataSource = (app.database && context.get(DataSource)) as DataSource;
  return {
    app: context,
    inventories,
    stock,
    dataSource,
    /** Stock, reserved and sold, as `get` gives them. */
    figures: async (sku = 'a') => {
      const item = (await stock.get(sku))!;
      return [item.stock, item.reserved, item.sold];
    },
    /** The same from SQL. */
    stored: async (sku = 'a') => {
      const [row] = await dataSource.query(
        `SELECT stock, reserved, sold FROM redis_toolkit_stock_items WHERE inventory = 'main' AND sku = '${sku}'`,
      );
      return [row.stock, row.reserved, row.sold].map(Number);
    },
    /** Runs `work` in a transaction, and rolls it back. */
    rolledBack: async (work, outer: { transaction } = dataSource) => {
      const undo = new Error('roll back');
      await outer
        .transaction(async (tx) => {
          await work(tx);
          throw undo;
        })
        .catch((error) => {
          if (error !== undo) throw error;
        });
    },
  };
}

/** Each place where an inventory can be kept. */
export const LEDGERS = [...DATABASES, { name: 'Redis alone', newDatabase: async () => undefined }];

/** Resolves once `work` is done, and leaves its transaction open. */
export async function openTransaction(dataSource: DataSource, work) {
  const runner = dataSource.createQueryRunner();
  onCleanup(() => runner.release());
  await runner.startTransaction();
  await work(runner.manager);
  return { commit: () => runner.commitTransaction(), rollBack: () => runner.rollbackTransaction() };
}
