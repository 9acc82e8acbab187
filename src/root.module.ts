import { Global, Module, type DynamicModule } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { toMillis } from './core/duration.js';
import { Lifecycle } from './core/lifecycle.js';
import { checkOptions } from './core/options.js';
import { Transactions } from './core/transaction.js';
import { CacheModule } from './cache/cache.module.js';
import { CounterModule } from './counter/counter.module.js';
import { StartupChecks } from './diagnostics/startup-checks.js';
import { InventoryModule } from './inventory/inventory.module.js';
import { LockModule } from './lock/lock.module.js';
import { RateLimitModule } from './ratelimit/ratelimit.module.js';
import { RedisLayer } from './redis/redis-layer.js';
import { redisSourceOf, withClient } from './redis-source.js';
import { SerialModule } from './serial/serial.module.js';
import { RedisToolkitSchema, type RedisToolkitAsyncOptions } from './toolkit.options.js';

const OPTIONS = Symbol.for('nestjs-redis-toolkit:options');
const SETTINGS = Symbol.for('nestjs-redis-toolkit:settings');
const FEATURES = [SerialModule, LockModule, RateLimitModule, CounterModule, CacheModule, InventoryModule];

async function createRedisLayer(
  settings: RedisToolkitSchema,
  given: object,
  lifecycle: Lifecycle,
  moduleRef: ModuleRef,
): Promise<RedisLayer> {
  const source = await redisSourceOf(settings, given, moduleRef);
  return new RedisLayer(
    { source, prefix: settings.prefix, timeoutMs: toMillis(settings.timeout) },
    lifecycle,
  );
}

/** Holds what exists once in an app: the connection and the six features' providers. */
@Global()
@Module({
  imports: FEATURES,
  providers: [
    Lifecycle,
    Transactions,
    {
      provide: SETTINGS,
      useFactory: (options: unknown) =>
        checkOptions(RedisToolkitSchema, withClient(options), 'RedisToolkitModule'),
      inject: [OPTIONS],
    },
    { provide: RedisLayer, useFactory: createRedisLayer, inject: [SETTINGS, OPTIONS, Lifecycle, ModuleRef] },
    {
      provide: StartupChecks,
      useFactory: ({ skipChecks }: RedisToolkitSchema, redis: RedisLayer, lifecycle: Lifecycle) =>
        new StartupChecks(redis, lifecycle, skipChecks),
      inject: [SETTINGS, RedisLayer, Lifecycle],
    },
  ],
  exports: [Lifecycle, Transactions, RedisLayer, ...FEATURES],
})
export class RedisToolkitRootModule {
  static register({ imports, inject, useFactory }: RedisToolkitAsyncOptions): DynamicModule {
    return { module: RedisToolkitRootModule, imports, providers: [{ provide: OPTIONS, useFactory, inject }] };
  }
}
