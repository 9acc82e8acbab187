import type { Redis } from 'ioredis';

type Script = (...keysAndArguments: (string | number)[]) => Promise<number>;

/** A Lua script as an app would define it on its client. */
export function peerScript(redis: Redis, name: string, numberOfKeys: number, lua: string): Script {
  redis.defineCommand(name, { numberOfKeys, lua });
  return (redis as unknown as Record<string, Script>)[name]!.bind(redis);
}
