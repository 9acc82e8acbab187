import { inspect } from 'node:util';
import { withoutCredentials } from './credentials.js';

/** Shows a user's value in a message: short, on one line, with control characters escaped. */
export function quote(value: unknown): string {
  return withoutCredentials(
    inspect(value, { depth: 0, breakLength: Infinity, maxStringLength: 80, maxArrayLength: 5 }),
  );
}
