import type { Type } from '@nestjs/common';
import type { Id } from '../core/id.js';
import type { Cache } from './cache.js';

/** What a cache needs to know about its entity. */
export interface WatchedEntity {
  /** The classes that a loaded row may hold. */
  readonly types: readonly Type[];
  /** A row's primary key, if the value has one. */
  idOf(value: unknown): Id | undefined;
}

/** Connects the `entity` option to an ORM. Provide it from a global module, as `CACHE_ENTITY_WATCHER`. */
export interface CacheEntityWatcher {
  /** From now on, tells `cache` of every write to the entity. `subject` opens its errors. */
  watch(entity: object | string, cache: CacheWrites, subject: string): WatchedEntity;
}

/** The calls that a {@link CacheEntityWatcher} makes. */
export type CacheWrites = Pick<Cache<unknown>, 'invalidateMany' | 'clear'>;

/** The injection token of the {@link CacheEntityWatcher}. */
export const CACHE_ENTITY_WATCHER = Symbol.for('nestjs-redis-toolkit:cache-entity-watcher');
