import type { Provider } from '@nestjs/common';
import { INVENTORY_STORE, type InventoryStore } from '../../inventory/inventory.store.js';
import { StorePool } from '../sql/store-pool.js';
import { AppShelf } from './app-shelf.js';
import { OwnShelf } from './own-shelf.js';
import { SqlInventoryRows } from './sql-inventory-rows.js';

function createStore(pool: StorePool): InventoryStore {
  return {
    open(inventory, table) {
      const shelf = table ? new AppShelf(pool.app, inventory, table) : new OwnShelf(inventory);
      return new SqlInventoryRows(pool, inventory, shelf);
    },
  };
}

export const INVENTORY_PROVIDERS: Provider[] = [
  { provide: INVENTORY_STORE, useFactory: createStore, inject: [StorePool] },
];
