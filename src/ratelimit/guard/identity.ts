import { isIP } from 'node:net';
import type { ExecutionContext } from '@nestjs/common';
import type { Id } from '../../core/id.js';
import { quote } from '../../core/quote.js';
import { RateLimitIdentityError } from '../ratelimit.errors.js';
import type { Transport } from './transports.js';

const ID_FIELDS = ['id', 'sub', 'userId', 'user_id', '_id', 'uid', 'uuid', 'username', 'email'];

/** The key that callers with no user and no address share. */
const ANYONE = '*';

// Some proxies forward the client's port too, and it changes with every connection.
const WITH_PORT = /^(?:([\d.]+):\d+|\[(.+)\](?::\d+)?)$/;

/** The key of a call, for a guard whose `by` is not a function. */
export function identify(by: 'ip' | 'user' | undefined, transport: Transport, context: ExecutionContext): Id {
  if (by === 'ip' && !transport.ip) {
    throw new RateLimitIdentityError(
      `${subjectOf(context)} has by: 'ip', but its callers have no address. Pass a function as by.`,
    );
  }
  const user = by === 'ip' ? undefined : transport.user(context);
  if (user) return idOf(user, context);
  if (by !== 'user') return addressOf(transport, context);
  throw new RateLimitIdentityError(
    `${subjectOf(context)} has by: 'user', but the request has no user. Put the auth guard before it, as in ` +
      '@UseGuards(AuthGuard, RateLimit(...)). Global guards run first, then those of the controller.',
  );
}

export function addressOf(transport: Transport, context: ExecutionContext): string {
  const address = transport.ip?.(context) || ANYONE;
  const match = WITH_PORT.exec(address);
  return match ? (match[1] ?? match[2]!) : address;
}

function idOf(user: unknown, context: ExecutionContext): string {
  const id = typeof user === 'object' ? idField(user as Record<string, unknown>) : textOf(user);
  // A user who is named like an address must not use up that address's limit.
  if (id) return isIP(id) ? `user:${id}` : id;
  throw new RateLimitIdentityError(
    `${subjectOf(context)} found a user with none of ${ID_FIELDS.join(', ')}; it has ` +
      `${quote(Object.keys(user as object))}. Pass a function as by.`,
  );
}

function idField(user: Record<string, unknown>): string | undefined {
  for (const field of ID_FIELDS) {
    const id = textOf(user[field]);
    if (id) return id;
  }
  return undefined;
}

/** An id may be an object that prints as one, such as MongoDB's ObjectId. */
function textOf(id: unknown): string | undefined {
  if (id === undefined || id === null) return undefined;
  const text = Buffer.isBuffer(id) ? id.toString('hex') : (id as Id).toString();
  return typeof id === 'object' && text.startsWith('[object ') ? undefined : text;
}

function subjectOf(context: ExecutionContext): string {
  return `The RateLimit guard of ${context.getClass().name}.${context.getHandler().name}`;
}
