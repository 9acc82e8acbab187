import { InvalidArgumentError } from './errors.js';
import { quote } from './quote.js';

/** Names a thing. `7`, `7n` and `'7'` are one id; case and spaces count. */
export type Id = string | number | bigint;

/** The most UTF-8 bytes in an id that reaches SQL, where it must fit in an index. */
export const MAX_ID_BYTES = 512;

/** The text that Redis and SQL both know an id by. `name` is the argument's, for the error. */
export function idText(id: Id, name = 'id', maxBytes = MAX_ID_BYTES): string {
  if (typeof id === 'number' ? Number.isSafeInteger(id) : typeof id === 'bigint') return String(id);
  if (typeof id !== 'string' || id === '') {
    throw new InvalidArgumentError(`${name} must be a non-empty string or a safe integer; got ${quote(id)}`);
  }
  if (id.length * 3 > maxBytes && Buffer.byteLength(id) > maxBytes) {
    throw new InvalidArgumentError(`${name} must be at most ${maxBytes} bytes long; got ${quote(id)}`);
  }
  // PostgreSQL cannot store NUL, and UTF-8 turns all unpaired surrogates into one character.
  if (id.includes('\0') || !id.isWellFormed()) {
    throw new InvalidArgumentError(`${name} must not hold NUL or an unpaired surrogate; got ${quote(id)}`);
  }
  return id;
}
