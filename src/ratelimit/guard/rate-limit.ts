import {
  Inject,
  Injectable,
  Optional,
  type CanActivate,
  type ExecutionContext,
  type Type,
} from '@nestjs/common';
import type { Duration } from '../../core/duration.js';
import { InvalidOptionsError, UsageError } from '../../core/errors.js';
import { checkPolicy, type AnyRequest, type FromRequest, type RateLimitOptions } from './guard.options.js';
import { policies, Routes } from './routes.js';

/** A guard for `@UseGuards`, for `APP_GUARD` and for `app.useGlobalGuards`. */
export type RateLimitGuardType = Type<CanActivate> & CanActivate;

/** The app of each guard class that Nest runs as it is, with no instance to inject into. */
export const appOf = new WeakMap<object, Routes>();

export function uncalledError(): InvalidOptionsError {
  return new InvalidOptionsError(
    'RateLimit must be called with a limit and a window, as in RateLimit(100, 60)',
  );
}

/**
 * Makes a guard that allows `limit` calls in each `window`, given in seconds or with a unit. Unless `options`
 * say otherwise, each handler counts on its own, by the authenticated user or else by IP address.
 *
 * A `limit` that is a function may return `Infinity` to leave a call uncounted.
 *
 * @example `@UseGuards(RateLimit(100, 60))`
 */
export function RateLimit<Request = AnyRequest>(
  limit: number | FromRequest<Request, number>,
  window: number | Duration,
  options: RateLimitOptions<Request> = {},
): RateLimitGuardType {
  if (arguments.length === 0) throw uncalledError();
  const policy = checkPolicy(limit, window, options);

  @Injectable()
  class RateLimitGuard implements CanActivate {
    private readonly routes: Routes;

    constructor(@Optional() @Inject(Routes) routes?: Routes) {
      if (!routes) throw notInApp();
      this.routes = routes;
      routes.declare(policy);
      if (new.target === RateLimitGuard) policies.set(this, policy);
      // Some versions of Nest would prefer the static method to this instance, which knows its app.
      Reflect.deleteProperty(RateLimitGuard, 'canActivate');
    }

    static canActivate(context: ExecutionContext): true | Promise<true> {
      const routes = appOf.get(RateLimitGuard);
      if (!routes) throw notInApp();
      return routes.enforce(policy, context);
    }

    canActivate(context: ExecutionContext): true | Promise<true> {
      return this.routes.enforce(policy, context);
    }
  }

  policies.set(RateLimitGuard, policy);
  return RateLimitGuard;
}

function notInApp(): UsageError {
  return new UsageError(
    'MODULE_MISSING',
    'RateLimit(...) needs an app that imports RedisToolkitModule.forRoot(). Pass it, without `new`, to ' +
      '@UseGuards, to APP_GUARD as useClass, or to useGlobalGuards of the main app before that starts.',
  );
}
