import type { Provider } from '@nestjs/common';
import { CACHE_ENTITY_WATCHER } from '../../cache/entity-watcher.js';
import { StorePool } from '../sql/store-pool.js';
import { TypeOrmEntityWatcher } from './entity-watcher.js';

export const CACHE_PROVIDERS: Provider[] = [
  {
    provide: TypeOrmEntityWatcher,
    useFactory: (pool: StorePool) => new TypeOrmEntityWatcher(pool.app),
    inject: [StorePool],
  },
  { provide: CACHE_ENTITY_WATCHER, useExisting: TypeOrmEntityWatcher },
];
