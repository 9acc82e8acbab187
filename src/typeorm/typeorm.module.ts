import { Global, Inject, Module, type DynamicModule, type OnModuleInit, type Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { Deadlines } from '../core/deadlines.js';
import { toMillis } from '../core/duration.js';
import { Lifecycle } from '../core/lifecycle.js';
import { checkOptions } from '../core/options.js';
import { TRANSACTION_ADAPTER, type TransactionAdapter } from '../core/transaction.js';
import { CACHE_PROVIDERS } from './cache/providers.js';
import { COUNTER_PROVIDERS } from './counter/providers.js';
import { INVENTORY_PROVIDERS } from './inventory/providers.js';
import { LOCK_PROVIDERS } from './lock/providers.js';
import { createTables } from './migration.js';
import { SERIAL_PROVIDERS } from './serial/providers.js';
import { StorePool } from './sql/store-pool.js';
import { findTransaction, trackTransactions } from './transaction/track.js';
import { TypeOrmSchema, type RedisToolkitTypeOrmOptions } from './typeorm.options.js';

const APP_DATA_SOURCE = Symbol.for('nestjs-redis-toolkit:data-source');

const PROVIDERS: Provider[] = [
  { provide: TRANSACTION_ADAPTER, useValue: { find: findTransaction } satisfies TransactionAdapter },
  ...SERIAL_PROVIDERS,
  ...LOCK_PROVIDERS,
  ...COUNTER_PROVIDERS,
  ...CACHE_PROVIDERS,
  ...INVENTORY_PROVIDERS,
];

function dataSourceProvider(dataSource: string | DataSource = 'default'): Provider {
  if (typeof dataSource !== 'string') return { provide: APP_DATA_SOURCE, useValue: dataSource };
  // The tokens that @nestjs/typeorm gives its DataSources.
  return {
    provide: APP_DATA_SOURCE,
    useExisting: dataSource === 'default' ? DataSource : `${dataSource}DataSource`,
  };
}

/** Keeps serials, counters and stock in SQL, and lets every feature follow a TypeORM transaction. */
@Global()
@Module({ providers: PROVIDERS, exports: PROVIDERS })
export class RedisToolkitTypeOrmModule implements OnModuleInit {
  constructor(@Inject(ModulesContainer) private readonly modules: ModulesContainer) {}

  /** Import it once, beside `RedisToolkitModule.forRoot` and `TypeOrmModule.forRoot`. */
  static forRoot(options: RedisToolkitTypeOrmOptions = {}): DynamicModule {
    const checked = checkOptions(TypeOrmSchema, options, 'RedisToolkitTypeOrmModule');
    const openPool = async (dataSource: DataSource, lifecycle: Lifecycle): Promise<StorePool> => {
      trackTransactions(dataSource);
      const pool = new StorePool(
        dataSource,
        checked.poolSize,
        new Deadlines(toMillis(checked.timeout)),
        lifecycle,
      );
      if (checked.createTables) await pool.transaction(createTables);
      return pool;
    };
    return {
      module: RedisToolkitTypeOrmModule,
      providers: [
        dataSourceProvider(checked.dataSource),
        { provide: StorePool, useFactory: openPool, inject: [APP_DATA_SOURCE, Lifecycle] },
      ],
    };
  }

  onModuleInit(): void {
    for (const module of this.modules.values()) {
      for (const { instance } of module.providers.values()) {
        if (instance instanceof DataSource) trackTransactions(instance);
      }
    }
  }
}
