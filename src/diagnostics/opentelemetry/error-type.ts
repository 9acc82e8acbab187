import { RedisToolkitError } from '../../core/errors.js';

/** The `error.type` attribute: a code, never a message, which may name keys. */
export function errorType(error: unknown): { 'error.type': string } {
  return { 'error.type': error instanceof RedisToolkitError ? (error as RedisToolkitError).code : '_OTHER' };
}
