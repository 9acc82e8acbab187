import type { Lock, RedisLocks } from '../lock/index.js';

const done = (): Promise<void> => Promise.resolve();

export function freeLock(): Lock {
  return {
    token: 1,
    signal: new AbortController().signal,
    tokenOf: () => 1,
    release: done,
    releaseAfter: () => undefined,
    [Symbol.asyncDispose]: done,
  };
}

export function freeLocks(): Omit<RedisLocks, never> {
  return {
    withLock: async (_keys, work) => work(freeLock()),
    acquire: () => Promise.resolve(freeLock()),
    tryAcquire: () => Promise.resolve(freeLock()),
    detached: (work) => work(),
    inspect: () => Promise.resolve({ holders: [], waiting: 0 }),
  };
}
