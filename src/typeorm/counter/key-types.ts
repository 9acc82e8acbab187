import { InvalidArgumentError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';

/** A kind of primary key. An id that the database could not compare with it would fail a whole flush. */
export interface KeyType {
  /** The PostgreSQL type that ids are cast to, so that the key's index serves. */
  readonly cast: 'bigint' | 'uuid' | 'text' | 'bpchar' | 'citext';
  /** The id as the database prints it. */
  normalize(id: string): string;
}

function refuse(expected: string, id: string): never {
  throw new InvalidArgumentError(`id must be ${expected}, as the table's primary key is; got ${quote(id)}`);
}

const INTEGER: KeyType = {
  cast: 'bigint',
  normalize(id) {
    if (/^[1-9]\d{0,17}$/.test(id)) return id;
    const value = /^-?\d+$/.test(id) ? BigInt(id) : refuse('an integer', id);
    return BigInt.asIntN(64, value) === value ? String(value) : refuse('a 64-bit integer', id);
  },
};

const UUID: KeyType = {
  cast: 'uuid',
  normalize: (id) =>
    /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(id) ? id.toLowerCase() : refuse('a UUID', id),
};

const text = (cast: KeyType['cast']): KeyType => ({ cast, normalize: (id) => id });

export const isIntegerType = (type: string): boolean =>
  /^(integer|(tiny|small|medium|big)?int[248]?)$/.test(type);

/** `type` is as TypeORM's driver normalises it. */
export function keyTypeOf(type: string): KeyType | undefined {
  if (isIntegerType(type)) return INTEGER;
  if (type === 'uuid') return UUID;
  if (type === 'citext') return text('citext');
  if (type === 'character') return text('bpchar');
  return /^(character varying|n?(var)?char|text)$/.test(type) ? text('text') : undefined;
}
