import type { Type } from '@nestjs/common';
import { IsIn, IsOptional, isObject } from 'class-validator';
import { LONGEST_TIMER, toMillis, type Duration } from '../core/duration.js';
import { InvalidOptionsError } from '../core/errors.js';
import type { Id } from '../core/id.js';
import { checkOptions, Is, IsDuration, IsFunction } from '../core/options.js';

type Awaitable<Value> = Value | PromiseLike<Value>;

/** How to store a class whose state is not in its own fields, such as a decimal or a date library's. */
export interface CacheValueType<Instance = never, Stored = never> {
  type: Type;
  encode: (value: Instance) => unknown;
  decode: (stored: Stored) => unknown;
}

/** A Bloom filter answers for ids that do not exist, with no load and no entry. */
export interface CacheBloomOptions {
  /** Every id that exists, read from the primary. One process calls it, in the background. */
  ids: () => Awaitable<Iterable<Id> | AsyncIterable<Id>>;
  /** How many ids the filter is sized for, up to 50 million. */
  capacity: number;
  /** The share of missing ids that still reach the loader. Default 0.01. */
  errorRate?: number;
  /** Default `'1h'`. */
  rebuildEvery?: Duration;
}

/** A tier in this process's memory, in front of Redis. */
export interface CacheLocalOptions {
  /** The most entries. Default 10,000. */
  max?: number;
  /** The most encoded bytes in all entries. Default 64 MB. */
  maxBytes?: number;
  /** How long an entry lives, and so the longest that it can lag another process's write. Default `'5s'`. */
  ttl?: Duration;
}

/** The options that `define` and `@Cached` share. */
export interface CacheEntryOptions<Value, CacheId extends Id = Id> {
  /** How long a value is fresh. Each entry's is shortened by up to 10%, at random. */
  ttl: Duration;
  /** How long to remember that an id has no value; `'0s'` not to. Default `'30s'`, or `ttl` if shorter. */
  nullTtl?: Duration;
  /** How long after `ttl` the old value is served while it refreshes, or while the loader fails. */
  stale?: Duration;
  /** The class of the value, or of an array's items. A plain object becomes an instance of it. */
  type?: Type;
  /** Classes nested in the value. Each process pays one load to learn a class that is not listed. */
  types?: readonly (Type | CacheValueType)[];
  /** Change it when the value's shape changes. An entry of another version is a miss. */
  version?: string | number;
  /** A value's tags, for `invalidateTag`. */
  tags?: (value: Value, id: CacheId) => readonly Id[];
  /** Also keeps values in this process's memory. Default: no such tier. */
  local?: CacheLocalOptions;
  /** Bounds a load, and also its wait for a turn. Default `'10s'`. */
  loadTimeout?: Duration;
  /** The most loader calls at once in this process. Default 32. */
  concurrency?: number;
  /** A value that encodes to more is returned but not stored. Default 1,000,000. */
  maxBytes?: number;
  /**
   * What a transaction does when Redis cannot be told of its write. `'rollback'`, the default, keeps the
   * guarantee. With `'commit'`, other processes may read the old value until a retry gets through.
   */
  onOutage?: 'rollback' | 'commit';
}

/** Options of `RedisCaches.define`. It needs `load`, `loadMany` or both. */
export interface CacheOptions<Value, CacheId extends Id = Id> extends CacheEntryOptions<Value, CacheId> {
  /** Reads one value; null or undefined means that there is none. It runs outside the caller's context. */
  load?: (id: CacheId) => Awaitable<Value | null | undefined>;
  /** Reads concurrent misses in one query. It returns a Map by id or, with `idOf` or `entity`, the rows found. */
  loadMany?: (ids: CacheId[]) => Awaitable<ReadonlyMap<Id, Value | null | undefined> | readonly Value[]>;
  /** The id of a row that `loadMany` returned. */
  idOf?: (value: Value) => Id;
  /** Answers for ids that do not exist, with no load. Default: no filter. */
  bloom?: CacheBloomOptions;
  /** A TypeORM entity whose primary key is the id. Writes to it invalidate the cache by themselves. */
  entity?: object | string;
}

/** Options of `RedisCaches.defineHash`. */
export type HashCacheOptions<Value, CacheId extends Id = Id> = CacheOptions<Value, CacheId>;

function IsCount(max: number): PropertyDecorator {
  const isCount = (value: unknown): boolean =>
    Number.isInteger(value) && Number(value) >= 1 && Number(value) <= max;
  return Is(`a whole number from 1 to ${max}`, isCount);
}

function isValueType(value: unknown): boolean {
  const { type, encode, decode } = Object(value) as Record<string, unknown>;
  return typeof value === 'function' || [type, encode, decode].every((part) => typeof part === 'function');
}

export class BloomSchema {
  @IsFunction() ids!: CacheBloomOptions['ids'];
  @IsCount(50_000_000) capacity!: number;
  @Is('a number from 0.0001 to 0.5', (value) => typeof value === 'number' && value >= 0.0001 && value <= 0.5)
  errorRate = 0.01;
  @IsDuration({ min: '1s', max: '1y' }) rebuildEvery: Duration = '1h';
}

export class LocalSchema {
  @IsCount(10_000_000) max = 10_000;
  @IsCount(Number.MAX_SAFE_INTEGER) maxBytes = 64_000_000;
  @IsDuration() ttl: Duration = '5s';
}

export class EntrySchema {
  @IsDuration() ttl!: Duration;
  @IsOptional() @IsDuration({ min: '0s' }) nullTtl?: Duration;
  @IsDuration({ min: '0s' }) stale: Duration = '0s';
  @IsOptional() @IsFunction() type?: Type;
  @Is(
    'an array of classes or of { type, encode, decode }',
    (value) => Array.isArray(value) && value.every(isValueType),
  )
  types: readonly (Type | CacheValueType)[] = [];
  @Is('a string or a number', (value) => typeof value === 'string' || typeof value === 'number')
  version: string | number = '';
  @IsOptional() @IsFunction() tags?: (value: unknown, id: Id) => readonly Id[];
  @IsOptional() @Is('an object, such as { max: 10_000 }', isObject) local?: object;
  @IsDuration({ max: LONGEST_TIMER }) loadTimeout: Duration = '10s';
  @IsCount(100_000) concurrency = 32;
  @IsCount(16_000_000) maxBytes = 1_000_000;
  @IsIn(['rollback', 'commit']) onOutage: 'rollback' | 'commit' = 'rollback';
}

class CacheSchema extends EntrySchema {
  @IsOptional() @IsFunction() load?: (id: Id) => unknown;
  @IsOptional() @IsFunction() loadMany?: (ids: Id[]) => unknown;
  @IsOptional() @IsFunction() idOf?: (value: unknown) => Id | undefined;
  @IsOptional() @Is('an object, such as { ids, capacity }', isObject) bloom?: object;
  @IsOptional()
  @Is('an entity class, schema or name', (value) => ['function', 'object', 'string'].includes(typeof value))
  entity?: object | string;
}

export type Layout = 'string' | 'hash';

/** A definition's checked options, with its durations in milliseconds. */
export interface Settings extends Omit<CacheSchema, 'local' | 'bloom'> {
  readonly name: string;
  /** Opens error messages, as in `cache 'user'`. */
  readonly subject: string;
  readonly layout: Layout;
  readonly ttlMs: number;
  readonly nullTtlMs: number;
  readonly staleMs: number;
  readonly loadTimeoutMs: number;
  readonly local?: LocalSchema;
  readonly bloom?: BloomSchema;
}

export function settingsOf(name: string, subject: string, layout: Layout, options: unknown): Settings {
  const { local, bloom, ...checked } = checkOptions(CacheSchema, options, subject);
  const ttlMs = toMillis(checked.ttl);
  return {
    ...checked,
    name,
    subject,
    layout,
    ttlMs,
    nullTtlMs: checked.nullTtl ? toMillis(checked.nullTtl) : Math.min(ttlMs, toMillis('30s')),
    staleMs: toMillis(checked.stale),
    loadTimeoutMs: toMillis(checked.loadTimeout),
    local: local && checkOptions(LocalSchema, local, `${subject}, local`),
    bloom: bloom && checkOptions(BloomSchema, bloom, `${subject}, bloom`),
  };
}

export function requireLoader({ load, loadMany, subject }: Settings): void {
  if (!load && !loadMany) throw new InvalidOptionsError(`${subject}: pass load, loadMany or both`);
}
