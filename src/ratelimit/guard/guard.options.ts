import type { ExecutionContext } from '@nestjs/common';
import { IsBoolean, IsOptional } from 'class-validator';
import type { Duration } from '../../core/duration.js';
import { InvalidOptionsError } from '../../core/errors.js';
import type { Id } from '../../core/id.js';
import { checkOptions, Is, IsFunction } from '../../core/options.js';
import { quote } from '../../core/quote.js';
import { AMOUNT, BucketSchema, isAmount, IsName, type RateLimitBucketOptions } from '../ratelimit.options.js';

/**
 * Works a value out for each call. `request` is the HTTP request, also under GraphQL; the client, under
 * WebSockets; and the payload, in a microservice.
 */
export type FromRequest<Request, Value> = (
  request: Request,
  context: ExecutionContext,
) => Value | Promise<Value>;

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- its type depends on the app's platform
export type AnyRequest = any;

/** Options of `RateLimit`. */
export interface RateLimitOptions<Request = AnyRequest> extends RateLimitBucketOptions {
  /**
   * Whom a call counts against. Default: the authenticated user, else the IP address. A function that
   * finds no key counts the call against its IP address.
   */
  by?: 'ip' | 'user' | FromRequest<Request, Id | null | undefined>;
  /** How much of the limit a call uses. Default 1. */
  cost?: number | FromRequest<Request, number>;
  /** Lets a call through uncounted. */
  skip?: FromRequest<Request, boolean>;
  /** Names the limit in the `RateLimit` headers and for `@SkipRateLimit`. Default: `bucket`, else `'default'`. */
  name?: string;
  /** Whether responses describe the limit. A refusal has `Retry-After` either way. Default true. */
  headers?: boolean;
  /** What a refused client reads. Default `'Too Many Requests'`. */
  message?: string;
}

const isFunction = (value: unknown): boolean => typeof value === 'function';
const IsAmountOrFunction = (): PropertyDecorator =>
  Is(`${AMOUNT}, or a function of the request`, (value) => isAmount(value) || isFunction(value));

/** The checked arguments of one `RateLimit(...)`. */
export class Policy extends BucketSchema {
  @IsAmountOrFunction()
  limit!: number | FromRequest<unknown, number>;

  @IsOptional()
  @Is("'ip', 'user' or a function of the request", (by) => by === 'ip' || by === 'user' || isFunction(by))
  by?: RateLimitOptions<unknown>['by'];

  @IsAmountOrFunction()
  cost: number | FromRequest<unknown, number> = 1;

  @IsOptional()
  @IsFunction()
  skip?: FromRequest<unknown, boolean>;

  @IsOptional()
  @IsName()
  name?: string;

  @IsBoolean()
  headers = true;

  @IsOptional()
  @Is('a string', (value) => typeof value === 'string')
  message?: string;
}

export function checkPolicy(limit: unknown, window: number | Duration, options: unknown): Policy {
  const subject = `RateLimit(${quote(limit)}, ${quote(window)})`;
  if (typeof options !== 'object' || options === null || 'limit' in options || 'window' in options) {
    throw new InvalidOptionsError(
      `${subject}: the third argument must be an object of options other than limit and window; got ${quote(options)}`,
    );
  }
  const duration = typeof window === 'number' ? `${window}s` : window;
  const policy = checkOptions(Policy, { ...options, limit, window: duration }, subject);
  if (isAmount(policy.limit) && isAmount(policy.cost) && policy.limit > 0 && policy.cost > policy.limit) {
    throw new InvalidOptionsError(`${subject}: cost is above the limit, so no call could ever be allowed`);
  }
  return policy;
}

export function nameOf({ name, bucket }: Policy): string {
  return name ?? bucket ?? 'default';
}
