import { idText, type Id } from '../core/id.js';

/** The value, if a cache would accept it as an id. */
export function asId(value: unknown): Id | undefined {
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'bigint') return undefined;
  try {
    idText(value);
    return value;
  } catch {
    return undefined;
  }
}
