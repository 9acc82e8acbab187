import { HttpException } from '@nestjs/common';
import type { RedisToolkitError } from '../../core/errors.js';

// Nest's IntrinsicException, which it does not log. In Nest 10 this is plain Error.
const Unlogged = Object.getPrototypeOf(HttpException) as ErrorConstructor;

/**
 * graphql-js passes an error's `extensions` on, but Nest's Apollo driver replaces their code with
 * INTERNAL_SERVER_ERROR for an HttpException.
 */
export function graphqlError(error: RedisToolkitError): Error {
  const body = error.getResponse() as { message: string; statusCode?: number };
  const extensions = { ...body };
  if (Unlogged !== Error) return Object.assign(new Unlogged(body.message, { cause: error }), { extensions });
  // Nest 10 logs any other error, and its driver knows an HttpException by this field.
  delete body.statusCode;
  return Object.assign(error, { extensions });
}
