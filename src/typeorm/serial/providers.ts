import type { Provider } from '@nestjs/common';
import { SERIAL_STORE } from '../../serial/index.js';
import { StorePool } from '../sql/store-pool.js';
import { lendPool } from './highest.js';
import { SqlSerialStore } from './serial.store.js';

function createStore(pool: StorePool): SqlSerialStore {
  lendPool(pool);
  return new SqlSerialStore(pool);
}

export const SERIAL_PROVIDERS: Provider[] = [
  { provide: SERIAL_STORE, useFactory: createStore, inject: [StorePool] },
];
