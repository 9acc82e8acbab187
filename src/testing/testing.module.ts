import { Global, Module, type Provider, type Type } from '@nestjs/common';
import { RedisCaches } from '../cache/index.js';
import { UsageError } from '../core/errors.js';
import { Lifecycle } from '../core/lifecycle.js';
import { quote } from '../core/quote.js';
import { RedisCounters } from '../counter/index.js';
import { RedisInventories } from '../inventory/index.js';
import { RedisLocks } from '../lock/index.js';
import { GlobalGuards } from '../ratelimit/guard/global-guards.js';
import { Routes } from '../ratelimit/guard/routes.js';
import { RedisRateLimiter } from '../ratelimit/index.js';
import { RedisSerials } from '../serial/index.js';
import { emptyCaches } from './empty-caches.js';
import { freeLocks } from './free-locks.js';
import { openLimiter } from './open-limiter.js';

/** No answer of a handle that holds data would suit every test. */
function withoutStandIn(registry: Type, getToken: string): Provider {
  const define = (name: string): never => {
    throw new UsageError(
      'MODULE_MISSING',
      `RedisToolkitTestingModule has no stand-in for ${quote(name)}. Give the test one with ` +
        `.overrideProvider(${getToken}(${quote(name)})).useValue({ … }), or override ${registry.name} ` +
        'if your class calls define.',
    );
  };
  return { provide: registry, useFactory: () => ({ define }) };
}

// Factories, so that a spy on one test's provider does not reach the next test.
const STAND_INS: Provider[] = [
  { provide: RedisLocks, useFactory: freeLocks },
  { provide: RedisCaches, useFactory: emptyCaches },
  { provide: RedisRateLimiter, useFactory: openLimiter },
  {
    provide: Routes,
    useFactory: (): Pick<Routes, 'declare' | 'enforce'> => ({
      declare: () => undefined,
      enforce: () => true,
    }),
  },
  withoutStandIn(RedisSerials, 'getSerialToken'),
  withoutStandIn(RedisCounters, 'getCounterToken'),
  withoutStandIn(RedisInventories, 'getInventoryToken'),
];

/**
 * For unit tests, in place of `RedisToolkitModule.forRoot()`. It connects to nothing: every lock is free,
 * every read of a cache is a load, and every rate limit allows. Override serials, counters and inventories.
 */
@Global()
@Module({ providers: [...STAND_INS, Lifecycle, GlobalGuards], exports: STAND_INS })
export class RedisToolkitTestingModule {}
