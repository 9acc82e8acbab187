import { hash } from 'node:crypto';
import { IsBoolean, IsNotEmpty, IsOptional, IsString } from 'class-validator';
import { InvalidArgumentError, InvalidOptionsError, messageOf } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { checkOptions, IsFunction } from '../core/options.js';
import type { Tx } from '../core/transaction.js';
import { wrapMethod } from '../core/wrap-method.js';
import { asId } from './as-id.js';
import { EntrySchema, type CacheEntryOptions } from './cache.options.js';
import { Codec } from './codec.js';
import type { Reader } from './reader.js';
import { RedisCaches } from './redis-caches.js';

/* eslint-disable @typescript-eslint/no-explicit-any -- a decorator cannot see its method's types */
/** Options of {@link Cached}. */
export interface CachedOptions extends CacheEntryOptions<any> {
  /** The cache's name. One method owns it. */
  name: string;
  /** Makes the id from the method's arguments; an array stands for several parts. Default: all the arguments. */
  key?: (...args: any[]) => unknown;
}

/** Options of {@link InvalidateCache}. It needs `key`, `tag` or `all`. */
export interface InvalidateCacheOptions {
  /** The name of a `@Cached` method's cache, or of a defined one. */
  name: string;
  /** Makes the id to invalidate from the method's arguments, as `@Cached` makes it. */
  key?: (...args: any[]) => unknown;
  /** Makes the tag to invalidate from the method's arguments. */
  tag?: (...args: any[]) => Id;
  /** Clears the whole cache. */
  all?: boolean;
  /** Finds the transaction that the method writes in, when that outlives the method. */
  tx?: (...args: any[]) => Tx | undefined;
}
/* eslint-enable @typescript-eslint/no-explicit-any */

class CachedSchema extends EntrySchema {
  @IsString() @IsNotEmpty() name!: string;
  @IsOptional() @IsFunction() key?: (...args: unknown[]) => unknown;
}

class InvalidateCacheSchema {
  @IsString() @IsNotEmpty() name!: string;
  @IsOptional() @IsFunction() key?: (...args: unknown[]) => unknown;
  @IsOptional() @IsFunction() tag?: (...args: unknown[]) => Id;
  @IsBoolean() all = false;
  @IsOptional() @IsFunction() tx?: (...args: unknown[]) => Tx | undefined;
}

const DIGEST_MARK = '\u0001';

function isPlainId(part: unknown): part is Id {
  return asId(part) !== undefined && !(typeof part === 'string' && part.startsWith(DIGEST_MARK));
}

/** One id stays itself. Anything else becomes a digest, in which `7` and `'7'` are still the same part. */
function idFrom(key: unknown, decorator: string): Id {
  let parts = Array.isArray(key) ? (key as unknown[]) : [key];
  // `find(7, undefined)` is the same call as `find(7)`.
  while (parts.length > 0 && parts[parts.length - 1] === undefined) parts = parts.slice(0, -1);
  if (parts.length === 1 && isPlainId(parts[0])) return parts[0];
  try {
    const text = new Codec(decorator).encode(parts.map((part) => (isPlainId(part) ? idText(part) : part)));
    return DIGEST_MARK + hash('sha256', text, 'base64url');
  } catch (error) {
    throw new InvalidArgumentError(
      `${messageOf(error)}, so it cannot be part of an id. Choose the parts with \`key\`.`,
    );
  }
}

/** A key that comes out undefined is a slip, which would give all callers one entry. */
function keyOf(key: (...args: unknown[]) => unknown, args: unknown[], decorator: string): Id {
  const made = key(...args);
  if (made === undefined) throw new InvalidArgumentError(`${decorator}: key returned undefined`);
  return idFrom(made, decorator);
}

/** Caches an async method's results. On a miss the method runs outside its caller's async context. */
export function Cached(options: CachedOptions): MethodDecorator {
  const { name, key, ...entryOptions } = checkOptions(CachedSchema, options, '@Cached');
  const readers = new WeakMap<RedisCaches, Reader>();
  return wrapMethod<RedisCaches>('Cached', RedisCaches, ({ provider, args, proceed }) => {
    // Not async, which would cost each hit two more promises.
    try {
      const reader = readers.getOrInsertComputed(provider, () =>
        provider.defineForMethod(name, entryOptions),
      );
      return reader.get(key ? keyOf(key, args, '@Cached') : idFrom(args, '@Cached'), proceed);
    } catch (error) {
      return Promise.reject(error as Error);
    }
  });
}

/** Invalidates after an async method ends, even by throwing, since it may have written first. */
export function InvalidateCache(options: InvalidateCacheOptions): MethodDecorator {
  const { name, key, tag, all, tx } = checkOptions(InvalidateCacheSchema, options, '@InvalidateCache');
  if (!key && !tag && !all) throw new InvalidOptionsError('@InvalidateCache: pass key, tag or all: true');

  return wrapMethod<RedisCaches>('InvalidateCache', RedisCaches, async ({ provider, args, proceed }) => {
    // Worked out first, so that a bad key stops the write instead of leaving it uninvalidated.
    const id = key && keyOf(key, args, '@InvalidateCache');
    const tagText = tag && idText(tag(...args), 'tag');
    const within = { tx: tx?.(...args) };
    const cache = provider.writesTo(name);
    const invalidate = (): Promise<unknown> =>
      Promise.all([
        id === undefined ? undefined : cache.invalidate(id, within),
        tagText === undefined ? undefined : cache.invalidateTag(tagText, within),
        all ? cache.clear(within) : undefined,
      ]);

    if (within.tx) return invalidate().then(proceed);
    let result: unknown;
    try {
      result = await proceed();
    } catch (error) {
      // The method's own error matters more, and a refused invalidation is retried.
      await invalidate().catch(() => undefined);
      throw error;
    }
    await invalidate();
    return result;
  });
}
