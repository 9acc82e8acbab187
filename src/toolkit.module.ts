import { Module, type DynamicModule, type FactoryProvider } from '@nestjs/common';
import { handleProviders, type FeatureAsyncOptions, type FeatureOptions } from './handle-providers.js';
import { RedisToolkitRootModule } from './root.module.js';
import type { RedisToolkitAsyncOptions, RedisToolkitOptions } from './toolkit.options.js';

/** Import `forRoot` once, then declare named handles with `forFeature` in the modules that use them. */
@Module({})
export class RedisToolkitModule {
  /** Connects to Redis, and makes the six features' providers available in every module. */
  static forRoot(options: RedisToolkitOptions): DynamicModule {
    return RedisToolkitModule.forRootAsync({ useFactory: () => options });
  }

  /** As `forRoot`, with options made from other providers. */
  static forRootAsync(options: RedisToolkitAsyncOptions): DynamicModule {
    return { module: RedisToolkitModule, imports: [RedisToolkitRootModule.register(options)] };
  }

  /** Declares named serials, counters, caches and inventories, for `@InjectSerial(name)` and its kin. */
  static forFeature(handles: FeatureOptions): DynamicModule {
    return featureModule(handleProviders(handles));
  }

  /** As `forFeature`, with options made from other providers, such as a repository for a cache's loader. */
  static forFeatureAsync({ imports, inject, ...handles }: FeatureAsyncOptions): DynamicModule {
    return { ...featureModule(handleProviders(handles, inject)), imports };
  }
}

function featureModule(providers: FactoryProvider[]): DynamicModule {
  return { module: RedisToolkitModule, providers, exports: providers };
}
