import type { FactoryProvider, ModuleMetadata, Type } from '@nestjs/common';
import {
  getCacheToken,
  getHashCacheToken,
  RedisCaches,
  type CacheOptions,
  type HashCacheOptions,
} from './cache/index.js';
import { InvalidOptionsError } from './core/errors.js';
import { missingModule, optional } from './core/missing-module.js';
import { quote } from './core/quote.js';
import { getCounterToken, RedisCounters, type CounterOptions } from './counter/index.js';
import { getInventoryToken, RedisInventories, type InventoryOptions } from './inventory/index.js';
import { getSerialToken, RedisSerials, type SerialOptions } from './serial/index.js';

/* eslint-disable @typescript-eslint/no-explicit-any -- each named cache has value and id types of its own */
interface OptionsByKind {
  serials: SerialOptions;
  counters: CounterOptions;
  caches: CacheOptions<any, any>;
  hashCaches: HashCacheOptions<any, any>;
  inventories: InventoryOptions;
}
/* eslint-enable @typescript-eslint/no-explicit-any */

type Kind = keyof OptionsByKind;

/** The handles that `RedisToolkitModule.forFeature` declares: for each kind, options by name. */
export type FeatureOptions = { [K in Kind]?: Record<string, OptionsByKind[K]> };

/** As {@link FeatureOptions}, but each name has a function that gets the `inject`ed providers. */
export type FeatureAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  Pick<FactoryProvider, 'inject'> & {
    [K in Kind]?: Record<string, (...dependencies: never[]) => OptionsByKind[K] | Promise<OptionsByKind[K]>>;
  };

type Declare = (
  name: string,
  options: (...dependencies: never[]) => unknown,
  inject: FactoryProvider['inject'],
) => FactoryProvider;

function declarer<Registry>(
  kind: string,
  registry: Type<Registry>,
  token: (name: string) => symbol,
  define: (registry: Registry, name: string, options: never) => unknown,
): Declare {
  return (name, options, inject = []) => ({
    provide: token(name),
    inject: [optional(registry), ...inject],
    useFactory: async (instance: Registry | undefined, ...dependencies: never[]) =>
      instance === undefined
        ? missingModule(`The ${kind} ${quote(name)}`)
        : define(instance, name, (await options(...dependencies)) as never),
  });
}

const KINDS: Record<Kind, Declare> = {
  serials: declarer('serial', RedisSerials, getSerialToken, (all, name, options) =>
    all.define(name, options),
  ),
  counters: declarer('counter', RedisCounters, getCounterToken, (all, name, options) =>
    all.define(name, options),
  ),
  caches: declarer('cache', RedisCaches, getCacheToken, (all, name, options) => all.define(name, options)),
  hashCaches: declarer('cache', RedisCaches, getHashCacheToken, (all, name, options) =>
    all.defineHash(name, options),
  ),
  inventories: declarer('inventory', RedisInventories, getInventoryToken, (all, name, options) =>
    all.define(name, options),
  ),
};

/** One provider for each named handle. Its options are a value, or a function of the injected providers. */
export function handleProviders(
  handles: Partial<Record<Kind, Record<string, unknown>>>,
  inject?: FactoryProvider['inject'],
): FactoryProvider[] {
  return Object.entries(handles).flatMap(([kind, byName]) => {
    if (kind === 'useFactory') {
      throw new InvalidOptionsError(
        'RedisToolkitModule.forFeatureAsync takes no useFactory; give each handle its own factory, as in ' +
          '{ inject: [Users], caches: { user: (users) => options } }',
      );
    }
    if (!Object.hasOwn(KINDS, kind)) {
      const kinds = Object.keys(KINDS).join(', ');
      throw new InvalidOptionsError(`RedisToolkitModule.forFeature: ${quote(kind)} is not one of ${kinds}`);
    }
    return Object.entries({ ...byName }).map(([name, options]) =>
      KINDS[kind as Kind](
        name,
        typeof options === 'function' ? (options as () => unknown) : () => options,
        inject,
      ),
    );
  });
}
