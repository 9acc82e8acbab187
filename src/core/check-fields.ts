import { InvalidArgumentError } from './errors.js';
import { quote } from './quote.js';

/** Checks an argument cheaply. A misspelt option, or a manager in place of `{ tx }`, must not pass in silence. */
export function checkFields(given: unknown, name: string, fields: readonly string[]): void {
  if (!hasOnly(given, fields)) {
    throw new InvalidArgumentError(
      `${name} must be an object with only ${fields.join(', ')}; got ${quote(given)}`,
    );
  }
}

function hasOnly(given: unknown, fields: readonly string[]): boolean {
  if (typeof given !== 'object' || given === null) return false;
  for (const key in given) if (!fields.includes(key)) return false;
  return true;
}
