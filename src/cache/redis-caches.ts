import { Inject, Injectable, Optional } from '@nestjs/common';
import { Definitions } from '../core/definitions.js';
import { InvalidOptionsError } from '../core/errors.js';
import type { Id } from '../core/id.js';
import { Lifecycle } from '../core/lifecycle.js';
import { Transactions } from '../core/transaction.js';
import { RedisLayer } from '../redis/redis-layer.js';
import { BloomBuilder } from './bloom-builder.js';
import type { Cache, HashCache } from './cache.js';
import {
  requireLoader,
  settingsOf,
  type CacheOptions,
  type HashCacheOptions,
  type Layout,
  type Settings,
} from './cache.options.js';
import { Codec } from './codec.js';
import { CACHE_ENTITY_WATCHER, type CacheEntityWatcher } from './entity-watcher.js';
import { CacheHandle, HashCacheHandle, WriteHandle } from './handles.js';
import { Invalidator } from './invalidator.js';
import { Reader } from './reader.js';

type Parts = ConstructorParameters<typeof CacheHandle>;

/** Defines caches that are never stale after a write, and that load a missing value once in the whole fleet. */
@Injectable()
export class RedisCaches {
  private readonly definitions = new Definitions<object>('cache');
  private readonly invalidators = new Map<string, Invalidator>();

  constructor(
    @Inject(RedisLayer) private readonly redis: RedisLayer,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(Transactions) private readonly transactions: Transactions,
    @Optional() @Inject(CACHE_ENTITY_WATCHER) private readonly watcher?: CacheEntityWatcher,
  ) {}

  /** A cache that stores each value whole. */
  define<Value, CacheId extends Id = Id>(
    name: string,
    options: CacheOptions<Value, CacheId>,
  ): Cache<Value, CacheId> {
    return this.definitions.add(
      name,
      (subject) => new CacheHandle<Value>(...this.assemble(name, subject, 'string', options)),
    );
  }

  /** A cache that stores each object as a Redis hash, for `getFields` and `patch`. */
  defineHash<Value extends object, CacheId extends Id = Id>(
    name: string,
    options: HashCacheOptions<Value, CacheId>,
  ): HashCache<Value, CacheId> {
    return this.definitions.add(
      name,
      (subject) => new HashCacheHandle<Value>(...this.assemble(name, subject, 'hash', options)),
    );
  }

  /** @internal The cache of a `@Cached` method, whose calls bring their own loader. */
  defineForMethod(name: string, options: object): Reader {
    return this.definitions.add(name, (subject) => {
      const settings = settingsOf(name, subject, 'string', options);
      const codec = new Codec(subject, settings.type, settings.types);
      return new Reader(this.redis, this.invalidatorOf(name), codec, settings);
    });
  }

  /** @internal Works whether or not this process has defined the cache. */
  writesTo(name: string): WriteHandle {
    return new WriteHandle(this.invalidatorOf(name));
  }

  private assemble(name: string, subject: string, layout: Layout, options: unknown): Parts {
    const given = settingsOf(name, subject, layout, options);
    requireLoader(given);
    const codec = new Codec(subject, given.type, given.types);
    const settings = this.withEntity(given, codec);
    const invalidator = this.invalidatorOf(name);
    if (settings.bloom)
      new BloomBuilder(this.redis, invalidator.keys, this.lifecycle, settings, settings.bloom);
    return [invalidator, new Reader(this.redis, invalidator, codec, settings), codec, settings];
  }

  private withEntity(settings: Settings, codec: Codec): Settings {
    const { entity, name, subject } = settings;
    if (!entity) return settings;
    if (!this.watcher) {
      throw new InvalidOptionsError(
        `${subject}: entity needs RedisToolkitTypeOrmModule.forRoot() to be imported`,
      );
    }
    const watched = this.watcher.watch(entity, this.invalidatorOf(name).onEntityWrite, subject);
    codec.expect(watched.types);
    return { ...settings, idOf: settings.idOf ?? ((value) => watched.idOf(value)) };
  }

  private invalidatorOf(name: string): Invalidator {
    return this.invalidators.getOrInsertComputed(
      name,
      () => new Invalidator(name, this.redis, this.transactions, this.lifecycle),
    );
  }
}
