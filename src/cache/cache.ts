import type { Id } from '../core/id.js';
import type { Tx } from '../core/transaction.js';

/** Options of the calls that tell a cache about a write. */
export interface CacheWriteOptions {
  /** The transaction that makes the write. The call then takes effect around its COMMIT. */
  tx?: Tx;
}

/** Values by id, loaded on a miss. Every call gets a copy of its own. */
export interface Cache<Value, CacheId extends Id = Id> {
  /** The value, or null if the loader finds none. */
  get(id: CacheId): Promise<Value | null>;
  /** One result for each id, in the same order. */
  getMany(ids: Iterable<CacheId>): Promise<(Value | null)[]>;
  /** Call it after changing or deleting a row. Once it resolves, no later read returns the old value. */
  invalidate(id: CacheId, options?: CacheWriteOptions): Promise<void>;
  /** As `invalidate`, for several ids. */
  invalidateMany(ids: Iterable<CacheId>, options?: CacheWriteOptions): Promise<void>;
  /** As `invalidate`, for every value that the `tags` option gave this tag. */
  invalidateTag(tag: Id, options?: CacheWriteOptions): Promise<void>;
  /** Call it after inserting a row. It forgets a cached null, and adds the id to the Bloom filter. */
  added(id: CacheId, options?: CacheWriteOptions): Promise<void>;
  /** As `invalidate`, for every id. The Bloom filter lets everything through until it is rebuilt. */
  clear(options?: CacheWriteOptions): Promise<void>;
}

/** A cache that keeps each object as a Redis hash, so that fields can be read and changed alone. */
export interface HashCache<Value extends object, CacheId extends Id = Id> extends Cache<Value, CacheId> {
  /** Only these fields of the value, or null if the loader finds none. */
  getFields<Field extends keyof Value & string>(
    id: CacheId,
    fields: readonly Field[],
  ): Promise<Pick<Value, Field> | null>;
  /**
   * Call it after changing these fields of a row. With `tx`, the entry takes the new values. Without, the order
   * of two writers is unknown, so the fields are loaded again when next read. The other fields stay cached.
   */
  patch(id: CacheId, fields: Partial<Value>, options?: CacheWriteOptions): Promise<void>;
}
