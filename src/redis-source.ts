import { Inject, Injectable, Optional, type Type } from '@nestjs/common';
import type { ModuleRef } from '@nestjs/core';
import { isObject, isPort } from 'class-validator';
import type { RedisOptions } from 'ioredis';
import { InvalidOptionsError } from './core/errors.js';
import { quote } from './core/quote.js';
import { clientWith, type Client, type RedisSource } from './redis/clients.js';
import { isRedisSource, type RedisToolkitSchema } from './toolkit.options.js';

interface ClientRegistry {
  getOrNil(name?: string | symbol): Client | null;
}

/** The package is optional, and bundlers accept a missing one only inside `try`. */
async function hostServices(): Promise<Type[]> {
  try {
    const host = await import('@liaoliaots/nestjs-redis');
    return [host.RedisService, host.ClusterService];
  } catch {
    return [];
  }
}

/** Finds the app's client in `@liaoliaots/nestjs-redis`. */
async function findHostClient(
  moduleRef: ModuleRef,
  clientName?: string | symbol,
): Promise<Client | undefined> {
  for (const service of await hostServices()) {
    // Injecting the service waits for its module, whatever the order of imports; `moduleRef.get` would not.
    @Injectable()
    class Finder {
      constructor(@Optional() @Inject(service) readonly registry?: ClientRegistry) {}
    }
    const client = (await moduleRef.create(Finder)).registry?.getOrNil(clientName);
    if (client) return client;
  }
  return undefined;
}

/** Turns ioredis's options in `redis` into a client to copy. */
export function withClient(options: unknown): unknown {
  const { redis } = Object(options) as { redis?: unknown };
  if (!isObject<RedisOptions>(redis) || isRedisSource(redis)) return options;
  const { host, port = 6379, path, sentinels } = redis;
  // ioredis would go to localhost for a `host` whose variable is not set, or for a `url`, which it does not know.
  if (!(host ? isPort(String(port)) : (path ?? sentinels?.length))) {
    refuse(
      'redis must be a URL, an ioredis client, or ioredis options with a host and a valid port, a path or sentinels',
    );
  }
  return { ...(options as object), redis: clientWith(redis) };
}

/** The Redis that the options name. `given` are the options before their check, which drops `redis: undefined`. */
export async function redisSourceOf(
  { redis, clientName }: RedisToolkitSchema,
  given: object,
  moduleRef: ModuleRef,
): Promise<RedisSource> {
  if (redis !== undefined && clientName !== undefined) refuse('pass either redis or clientName, not both');
  const source = redis ?? (await findHostClient(moduleRef, clientName));
  if (source) return source;
  if (clientName !== undefined) refuse(`@liaoliaots/nestjs-redis has no client named ${quote(clientName)}`);
  if ('redis' in given) refuse(`redis is ${quote(given.redis)}. Is its environment variable set?`);
  refuse('pass `redis`, or import RedisModule.forRoot() from @liaoliaots/nestjs-redis');
}

function refuse(problem: string): never {
  throw new InvalidOptionsError(`RedisToolkitModule: ${problem}`);
}
