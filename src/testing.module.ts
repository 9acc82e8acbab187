import { Global, Module, type Provider } from '@nestjs/common';
import { RedisCaches } from './cache/index.js';
import { Lifecycle } from './core/lifecycle.js';
import { RedisLocks, type Lock } from './lock/index.js';
import { GlobalGuards } from './ratelimit/guard/global-guards.js';
import { Routes } from './ratelimit/guard/routes.js';

const done = (): Promise<void> => Promise.resolve();

const freeLock = (): Lock => ({
  token: 1,
  signal: new AbortController().signal,
  tokenOf: () => 1,
  release: done,
  releaseAfter: () => undefined,
  [Symbol.asyncDispose]: done,
});

// Factories, so that a spy on one test's provider does not reach the next test.
const STAND_INS: Provider[] = [
  {
    provide: RedisLocks,
    useFactory: (): Omit<RedisLocks, never> => ({
      withLock: async (_keys, work) => work(freeLock()),
      acquire: () => Promise.resolve(freeLock()),
      tryAcquire: () => Promise.resolve(freeLock()),
      detached: (work) => work(),
      inspect: () => Promise.resolve({ holders: [], waiting: 0 }),
    }),
  },
  {
    provide: RedisCaches,
    useFactory: () => ({
      defineForMethod: () => ({ get: (_id: unknown, load: () => unknown) => load() }),
      writesTo: () => ({ invalidate: done, invalidateTag: done, clear: done }),
    }),
  },
  {
    provide: Routes,
    useFactory: (): Pick<Routes, 'declare' | 'enforce'> => ({
      declare: () => undefined,
      enforce: () => true,
    }),
  },
];

/**
 * For unit tests, in place of `RedisToolkitModule.forRoot()`. It connects to nothing: every lock is free,
 * `@Cached` methods always run, and `RateLimit` guards allow every call.
 */
@Global()
@Module({ providers: [...STAND_INS, Lifecycle, GlobalGuards], exports: STAND_INS })
export class RedisToolkitTestingModule {}
