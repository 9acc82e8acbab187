import { Global, Inject, Module, type DynamicModule, type OnModuleInit, type Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { Deadlines } from '../core/deadlines.js';
import { toMillis } from '../core/duration.js';
import { UsageError } from '../core/errors.js';
import { Lifecycle } from '../core/lifecycle.js';
import { missingModule, optional } from '../core/missing-module.js';
import { checkOptions } from '../core/options.js';
import { quote } from '../core/quote.js';
import { TRANSACTION_ADAPTER, type TransactionAdapter } from '../core/transaction.js';
import { CACHE_PROVIDERS } from './cache/providers.js';
import { COUNTER_PROVIDERS } from './counter/providers.js';
import { INVENTORY_PROVIDERS } from './inventory/providers.js';
import { LOCK_PROVIDERS } from './lock/providers.js';
import { createTables } from './migration.js';
import { SERIAL_PROVIDERS } from './serial/providers.js';
import { StorePool } from './sql/store-pool.js';
import { TableCheck } from './table-check.js';
import { findTransaction, trackTransactions } from './transaction/track.js';
import { TypeOrmSchema, type RedisToolkitTypeOrmOptions } from './typeorm.options.js';

const NAME = 'RedisToolkitTypeOrmModule';

const PROVIDERS: Provider[] = [
  { provide: TRANSACTION_ADAPTER, useValue: { find: findTransaction } satisfies TransactionAdapter },
  ...SERIAL_PROVIDERS,
  ...LOCK_PROVIDERS,
  ...COUNTER_PROVIDERS,
  ...CACHE_PROVIDERS,
  ...INVENTORY_PROVIDERS,
];

// `forRoot` replaces it.
const UNCONFIGURED: Provider = {
  provide: StorePool,
  useFactory: () => {
    throw new UsageError('MODULE_MISSING', `${NAME} must be imported as ${NAME}.forRoot(), with the call.`);
  },
};

function missingDataSource(name: string): Promise<never> {
  const named = name === 'default' ? '' : ` with a DataSource named ${quote(name)}`;
  return missingModule(NAME, `TypeOrmModule.forRoot()${named}`);
}

function poolProvider({ dataSource = 'default', ...options }: TypeOrmSchema): Provider {
  const inject = [optional(Lifecycle)];
  if (typeof dataSource === 'string') {
    // The tokens that @nestjs/typeorm gives its DataSources.
    inject.push(optional(dataSource === 'default' ? DataSource : `${dataSource}DataSource`));
  }
  const useFactory = async (lifecycle?: Lifecycle, injected?: DataSource): Promise<StorePool> => {
    if (!lifecycle) return missingModule(NAME);
    const app =
      typeof dataSource === 'string' ? (injected ?? (await missingDataSource(dataSource))) : dataSource;
    trackTransactions(app);
    const pool = new StorePool(app, options.poolSize, new Deadlines(toMillis(options.timeout)), lifecycle);
    if (options.createTables) await pool.transaction(createTables);
    return pool;
  };
  return { provide: StorePool, useFactory, inject };
}

/** Keeps serials, counters and stock in SQL, and lets every feature follow a TypeORM transaction. */
@Global()
@Module({ providers: [UNCONFIGURED, ...PROVIDERS], exports: PROVIDERS })
export class RedisToolkitTypeOrmModule implements OnModuleInit {
  constructor(@Inject(ModulesContainer) private readonly modules: ModulesContainer) {}

  /** Import it once, beside `RedisToolkitModule.forRoot` and `TypeOrmModule.forRoot`. */
  static forRoot(options: RedisToolkitTypeOrmOptions = {}): DynamicModule {
    const checked = checkOptions(TypeOrmSchema, options, NAME);
    const providers = [poolProvider(checked), ...(checked.createTables ? [] : [TableCheck])];
    return { module: RedisToolkitTypeOrmModule, providers };
  }

  onModuleInit(): void {
    for (const module of this.modules.values()) {
      for (const { instance } of module.providers.values()) {
        if (instance instanceof DataSource) trackTransactions(instance);
      }
    }
  }
}
