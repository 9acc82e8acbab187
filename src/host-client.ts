import { Inject, Injectable, Optional } from '@nestjs/common';
import type { ModuleRef } from '@nestjs/core';
import { InvalidOptionsError } from './core/errors.js';
import { quote } from './core/quote.js';
import type { Client } from './redis/clients.js';

interface ClientRegistry {
  getOrNil(name?: string | symbol): Client | null;
}

/** Finds the app's client in `@liaoliaots/nestjs-redis`, which is loaded only here because it is optional. */
export async function findHostClient(moduleRef: ModuleRef, clientName?: string | symbol): Promise<Client> {
  const host = await import('@liaoliaots/nestjs-redis').catch(() => undefined);
  for (const service of host ? [host.RedisService, host.ClusterService] : []) {
    // Injecting the service waits for its module, whatever the order of imports; `moduleRef.get` would not.
    @Injectable()
    class Finder {
      constructor(@Optional() @Inject(service) readonly registry?: ClientRegistry) {}
    }
    const client = (await moduleRef.create(Finder)).registry?.getOrNil(clientName);
    if (client) return client;
  }
  throw new InvalidOptionsError(
    clientName === undefined
      ? 'RedisToolkitModule: pass `redis`, or import RedisModule.forRoot() from @liaoliaots/nestjs-redis'
      : `RedisToolkitModule: @liaoliaots/nestjs-redis has no client named ${quote(clientName)}`,
  );
}
