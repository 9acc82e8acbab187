import type { Provider } from '@nestjs/common';
import { COUNTER_STORE } from '../../counter/counter-store.js';
import { TypeOrmEntityWatcher } from '../cache/entity-watcher.js';
import { StorePool } from '../sql/store-pool.js';
import { SqlCounterStore } from './sql-counter-store.js';

export const COUNTER_PROVIDERS: Provider[] = [
  {
    provide: COUNTER_STORE,
    useFactory: (pool: StorePool, watcher: TypeOrmEntityWatcher) => new SqlCounterStore(pool, watcher),
    inject: [StorePool, TypeOrmEntityWatcher],
  },
];
