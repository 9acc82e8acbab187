import type { Type } from '@nestjs/common';
import type { Id } from '../core/id.js';
import type { Transaction } from '../core/transaction.js';

/** What a cache needs to know about its entity. */
export interface WatchedEntity {
  /** The classes that a loaded row may hold. */
  readonly types: readonly Type[];
  /** A row's primary key, if the value has one. */
  idOf(value: unknown): Id | undefined;
}

/** Tells a cache which rows a write touches. Without a transaction, the write is already committed. */
export type EntityWriteListener = (
  ids: readonly Id[] | 'unknown',
  transaction?: Transaction,
) => Promise<void>;

/** Connects the `entity` option to an ORM. Provide it from a global module, as `CACHE_ENTITY_WATCHER`. */
export interface CacheEntityWatcher {
  /** From now on, tells `listener` of every write to the entity. `subject` opens its errors. */
  watch(entity: object | string, listener: EntityWriteListener, subject: string): WatchedEntity;
}

/** The injection token of the {@link CacheEntityWatcher}. */
export const CACHE_ENTITY_WATCHER = Symbol.for('nestjs-redis-toolkit:cache-entity-watcher');
