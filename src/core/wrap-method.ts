import { Inject, type InjectionToken } from '@nestjs/common';
import { UsageError } from './errors.js';

/** One call of a decorated method. */
interface Invocation<Provider> {
  provider: Provider;
  instance: object;
  args: unknown[];
  /** Calls the method itself. */
  proceed: () => unknown;
}

/**
 * Makes a method decorator that runs `around` with a provider from the instance's own app.
 * The method keeps its name and metadata, so routes and guards survive in any order of decorators.
 */
export function wrapMethod<Provider>(
  decorator: string,
  token: InjectionToken<Provider>,
  around: (invocation: Invocation<Provider>) => Promise<unknown>,
): MethodDecorator {
  return (target, key, descriptor: PropertyDescriptor) => {
    const method = descriptor.value as (...args: unknown[]) => unknown;
    // Nest prints this name when it cannot find the provider.
    const property = Symbol(
      `@${decorator} on ${target.constructor.name}.${String(key)} needs RedisToolkitModule.forRoot()`,
    );
    Inject(token)(target, property);

    function wrapper(
      this: Record<symbol, Provider | undefined> | undefined,
      ...args: unknown[]
    ): Promise<unknown> {
      const provider = this?.[property];
      if (!this || !provider) return Promise.reject(notInjected(decorator, target, key));
      return around({ provider, instance: this, args, proceed: () => method.apply(this, args) });
    }

    Object.defineProperties(wrapper, { name: { value: method.name }, length: { value: method.length } });
    for (const name of Reflect.getOwnMetadataKeys(method)) {
      Reflect.defineMetadata(name, Reflect.getOwnMetadata(name, method), wrapper);
    }
    descriptor.value = wrapper;
  };
}

function notInjected(decorator: string, target: object, key: string | symbol): UsageError {
  return new UsageError(
    'MODULE_MISSING',
    `@${decorator} on ${target.constructor.name}.${String(key)} works only on an instance that Nest created, ` +
      'in an app that imports RedisToolkitModule.forRoot().',
  );
}
