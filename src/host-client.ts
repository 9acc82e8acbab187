import { Inject, Injectable, Optional, type Type } from '@nestjs/common';
import type { ModuleRef } from '@nestjs/core';
import { InvalidOptionsError } from './core/errors.js';
import { quote } from './core/quote.js';
import type { Client } from './redis/clients.js';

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
export async function findHostClient(moduleRef: ModuleRef, clientName?: string | symbol): Promise<Client> {
  for (const service of await hostServices()) {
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
