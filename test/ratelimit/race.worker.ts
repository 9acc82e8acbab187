import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { RedisRateLimiter } from 'nestjs-redis-toolkit';
import { serveCommands } from '../support/serve-commands.js';

void serveCommands((app) => {
  const limiter: RedisRateLimiter = app.get(RedisRateLimiter);
  return {
    /** Resolves to how many of `calls` were allowed. */
    async race(limits, calls: number) {
      let allowed = 0;
      const caller = async () => {
        while (calls-- > 0) if ((await limiter.consumeAll(limits)).allowed) allowed++;
      };
      await Promise.all(Array.from({ length: 64 }, caller));
      return allowed;
    },
    /** Resolves to the bytes by which the heap grew over `calls` calls, each with a new key. */
    async heapGrowth(limit, calls: number) {
      setFlagsFromString('--expose-gc');
      const collect = runInNewContext('gc');
      let next = 0;
      const heapAfter = async (count: number) => {
        const end = next + count;
        const caller = async () => {
          while (next < end) await limiter.consume(`key-${next++}`, limit);
        };
        await Promise.all(Array.from({ length: 256 }, caller));
        collect();
        return process.memoryUsage().heapUsed;
      };
      const warm = await heapAfter(100_000);
      return (await heapAfter(calls)) - warm;
    },
  };
});
