import type { Provider } from '@nestjs/common';
import { SERIAL_STORE } from '../../serial/index.js';
import { StorePool } from '../sql/store-pool.js';
import { SqlSerialStore } from './serial.store.js';

export const SERIAL_PROVIDERS: Provider[] = [
  { provide: SERIAL_STORE, useFactory: (pool: StorePool) => new SqlSerialStore(pool), inject: [StorePool] },
];
