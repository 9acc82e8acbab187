import { setImmediate as nextTurn } from 'node:timers/promises';
import type { InjectionToken, OptionalFactoryDependency } from '@nestjs/common';
import { UsageError } from './errors.js';

export class ModuleMissingError extends UsageError<'MODULE_MISSING'> {
  constructor(subject: string, needed = 'RedisToolkitModule.forRoot()') {
    super('MODULE_MISSING', `${subject} needs ${needed} in the app's imports.`);
  }
}

/** For a factory's dependency from another module. Nest's own error would name one of our internal classes. */
export function optional(token: InjectionToken): OptionalFactoryDependency {
  return { token, optional: true };
}

/** Rejects for an {@link optional} dependency that was not injected. */
export async function missingModule(subject: string, needed?: string): Promise<never> {
  // Nest also leaves out a provider that failed, and then its error must be the one that stops start-up.
  await nextTurn();
  throw new ModuleMissingError(subject, needed);
}
