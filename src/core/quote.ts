import { inspect } from 'node:util';

/** Shows a user's value in a message: short, on one line, with control characters escaped. */
export function quote(value: unknown): string {
  return inspect(value, { depth: 0, breakLength: Infinity, maxStringLength: 80, maxArrayLength: 5 });
}
