export type { Cache, CacheWriteOptions, HashCache } from './cache.js';
export {
  Cached,
  InvalidateCache,
  type CachedOptions,
  type InvalidateCacheOptions,
} from './cache.decorators.js';
export { CacheLoadTimeoutError, CacheOverloadedError, UncacheableValueError } from './cache.errors.js';
export type {
  CacheBloomOptions,
  CacheEntryOptions,
  CacheLocalOptions,
  CacheOptions,
  CacheValueType,
  HashCacheOptions,
} from './cache.options.js';
export { getCacheToken, getHashCacheToken, InjectCache, InjectHashCache } from './cache.tokens.js';
export {
  CACHE_ENTITY_WATCHER,
  type CacheEntityWatcher,
  type EntityWriteListener,
  type WatchedEntity,
} from './entity-watcher.js';
export { RedisCaches } from './redis-caches.js';
