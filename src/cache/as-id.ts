import { idText, type Id } from '../core/id.js';

/** The value, if a cache would accept it as an id. */
export function asId(value: unknown): Id | undefined {
  if (value === undefined || typeof value === 'object') return undefined;
  try {
    idText(value as Id);
    return value as Id;
  } catch {
    return undefined;
  }
}
