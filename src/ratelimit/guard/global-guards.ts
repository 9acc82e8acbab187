import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { ApplicationConfig } from '@nestjs/core';
import { InvalidOptionsError } from '../../core/errors.js';
import { Lifecycle } from '../../core/lifecycle.js';
import { appOf, RateLimit, uncalledError } from './rate-limit.js';
import { policies, Routes } from './routes.js';

/** Nest injects nothing into what `useGlobalGuards` is given, so this ties those guards to their app. */
@Injectable()
export class GlobalGuards implements OnModuleInit {
  constructor(
    @Inject(Routes) private readonly routes: Routes,
    // Nest 10's `createApplicationContext` gives undefined.
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig | undefined,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
  ) {}

  onModuleInit(): void {
    for (const guard of new Set<unknown>(this.config?.getGlobalGuards())) {
      if (guard === RateLimit) throw uncalledError();
      if (typeof guard === 'function' && policies.has(guard)) this.adopt(guard);
    }
  }

  private adopt(guard: object): void {
    if (appOf.has(guard) || !('canActivate' in guard)) {
      throw new InvalidOptionsError(
        'The guard given to useGlobalGuards is also in use elsewhere. Call RateLimit(...) again for it.',
      );
    }
    appOf.set(guard, this.routes);
    this.routes.declare(policies.get(guard)!);
    this.lifecycle.onShutdown('disconnect', () => appOf.delete(guard));
  }
}
