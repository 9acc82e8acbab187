import { Inject } from '@nestjs/common';
import { handleToken } from '../core/definitions.js';

/** The injection token of a cache that `forFeature` declares under `caches`. */
export function getCacheToken(name: string): symbol {
  return handleToken('Cache', name);
}

/** The injection token of a cache that `forFeature` declares under `hashCaches`. */
export function getHashCacheToken(name: string): symbol {
  return handleToken('HashCache', name);
}

/** Injects the `Cache` of this name. */
export function InjectCache(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(getCacheToken(name));
}

/** Injects the `HashCache` of this name. */
export function InjectHashCache(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(getHashCacheToken(name));
}
