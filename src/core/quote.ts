import { inspect } from 'node:util';
import { withoutCredentials } from './credentials.js';

// A URL that was cut short may have lost the `@` that tells its password from its host.
const CUT_URL = /:\/\/(?![^\s:/]*\/)\S*(?=['"`]\.\.\. \d+ more character)/g;

/** Shows a user's value in a message: short, on one line, with control characters escaped. */
export function quote(value: unknown): string {
  const text = inspect(value, { depth: 0, breakLength: Infinity, maxStringLength: 80, maxArrayLength: 5 });
  return withoutCredentials(text.replace(CUT_URL, '://***'));
}
