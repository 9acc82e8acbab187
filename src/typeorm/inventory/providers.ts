import type { Provider } from '@nestjs/common';
import { INVENTORY_STORE, type InventoryStore } from '../../inventory/inventory.store.js';
import { TypeOrmEntityWatcher } from '../cache/entity-watcher.js';
import { StorePool } from '../sql/store-pool.js';
import { AppShelf } from './app-shelf.js';
import { OwnShelf } from './own-shelf.js';
import { SqlInventoryRows } from './sql-inventory-rows.js';

function createStore(pool: StorePool, watcher: TypeOrmEntityWatcher): InventoryStore {
  return {
    open(inventory, table) {
      const shelf = table ? new AppShelf(pool, watcher, inventory, table) : new OwnShelf(inventory);
      return new SqlInventoryRows(pool, inventory, shelf);
    },
  };
}

export const INVENTORY_PROVIDERS: Provider[] = [
  { provide: INVENTORY_STORE, useFactory: createStore, inject: [StorePool, TypeOrmEntityWatcher] },
];
