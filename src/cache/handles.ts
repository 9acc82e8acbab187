import { checkFields } from '../core/check-fields.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { quote } from '../core/quote.js';
import type { Tx } from '../core/transaction.js';
import { Subject } from './cache-keys.js';
import type { Cache, CacheWriteOptions, HashCache } from './cache.js';
import type { Settings } from './cache.options.js';
import type { Codec } from './codec.js';
import type { Invalidator } from './invalidator.js';
import { MAX_FIELDS } from './misses.js';
import type { Reader } from './reader.js';

const MAX_IDS = 100_000;

/** The calls that tell a cache of a write. */
export class WriteHandle {
  constructor(protected readonly invalidator: Invalidator) {}

  async invalidate(id: Id, options?: CacheWriteOptions): Promise<void> {
    await this.invalidator.apply([{ subject: Subject.ofId(idText(id)) }], txOf(options));
  }

  added(id: Id, options?: CacheWriteOptions): Promise<void> {
    return this.invalidate(id, options);
  }

  async invalidateMany(ids: Iterable<Id>, options?: CacheWriteOptions): Promise<void> {
    const changes = listOf(ids).map((id) => ({ subject: Subject.ofId(idText(id)) }));
    await this.invalidator.apply(changes, txOf(options));
  }

  async invalidateTag(tag: Id, options?: CacheWriteOptions): Promise<void> {
    await this.invalidator.apply([{ subject: Subject.ofTag(idText(tag, 'tag')) }], txOf(options));
  }

  async clear(options?: CacheWriteOptions): Promise<void> {
    await this.invalidator.apply([{ subject: Subject.ALL }], txOf(options));
  }
}

export class CacheHandle<Value> extends WriteHandle implements Cache<Value> {
  constructor(
    invalidator: Invalidator,
    protected readonly reader: Reader,
    protected readonly codec: Codec,
    protected readonly settings: Settings,
  ) {
    super(invalidator);
  }

  get(id: Id): Promise<Value | null> {
    return this.reader.get(id) as Promise<Value | null>;
  }

  async getMany(ids: Iterable<Id>): Promise<(Value | null)[]> {
    return (await this.reader.getMany(listOf(ids))) as (Value | null)[];
  }
}

export class HashCacheHandle<Value extends object> extends CacheHandle<Value> implements HashCache<Value> {
  async getFields<Field extends keyof Value & string>(
    id: Id,
    fields: readonly Field[],
  ): Promise<Pick<Value, Field> | null> {
    checkFieldNames(fields);
    const value = (await this.reader.getFields(id, fields)) as Value | null;
    if (value === null) return null;
    const present = fields.filter((field) => Object.hasOwn(value, field));
    const picked = Object.fromEntries(present.map((field) => [field, value[field]]));
    return Object.setPrototypeOf(picked, Object.getPrototypeOf(value) as object) as Pick<Value, Field>;
  }

  async patch(id: Id, changed: Partial<Value>, options?: CacheWriteOptions): Promise<void> {
    const subject = Subject.ofId(idText(id));
    if (Object(changed) !== changed || Symbol.iterator in changed) {
      throw new InvalidArgumentError(`fields must be an object of the changed fields; got ${quote(changed)}`);
    }
    // As in an ORM's update, undefined means "not changed".
    const given = Object.entries(changed).filter(([, value]) => value !== undefined);
    checkFieldNames(given.map(([name]) => name));
    const fields = given.map(([name, value]): [string, string] => [
      name,
      this.codec.encodeField(name, value),
    ]);
    const bytes = fields.reduce((sum, [, member]) => sum + Buffer.byteLength(member), 0);
    // New values may bring new tags, which only a load can tell.
    const canPatch = !this.settings.tags && bytes <= this.settings.maxBytes;
    await this.invalidator.apply([{ subject, fields: canPatch ? fields : undefined }], txOf(options));
  }
}

function listOf(ids: Iterable<Id>): Id[] {
  if (typeof ids !== 'object' || !(Symbol.iterator in (Object(ids) as object))) {
    throw new InvalidArgumentError(`ids must be an array or another iterable; got ${quote(ids)}`);
  }
  const list: Id[] = [];
  for (const id of ids) {
    if (list.push(id) > MAX_IDS) throw new InvalidArgumentError(`ids must hold at most ${MAX_IDS} ids`);
  }
  return list;
}

function checkFieldNames(names: readonly unknown[]): void {
  const isName = (name: unknown): boolean => typeof name === 'string' && name !== '' && name.isWellFormed();
  if (!Array.isArray(names) || names.length > MAX_FIELDS || !names.every(isName)) {
    throw new InvalidArgumentError(
      `fields must be at most ${MAX_FIELDS} non-empty names; got ${quote(names)}`,
    );
  }
}

// Passing the manager itself would otherwise invalidate before COMMIT, and leave the old value to be cached again.
function txOf(options?: CacheWriteOptions): Tx | undefined {
  if (options !== undefined) checkFields(options, 'The options', ['tx']);
  return options?.tx;
}
