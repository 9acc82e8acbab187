import { RedisLocks } from 'nestjs-redis-toolkit';
import { serveCommands } from '../support/serve-commands.js';

void serveCommands((app) => {
  const locks: RedisLocks = app.get(RedisLocks);
  let lock;
  return {
    acquire: async (key, options) => (lock = await locks.acquire(key, options)).token,
    release: () => lock.release(),
    crowd: (key, count) =>
      Promise.all(Array.from({ length: count }, () => locks.acquire(key, { wait: '1m' }))),
    /** Each waiter takes the lock again at once, until the time is up. */
    greed: (key, count, until) =>
      Promise.all(
        Array.from({ length: count }, async () => {
          let turns = 0;
          while (Date.now() < until) await locks.withLock(key, () => turns++, { wait: '1m' });
          return turns;
        }),
      ),
  };
});
