import { Injectable } from '@nestjs/common';
import { handleToken } from '../core/definitions.js';
export type CacheOptions<_V, _I> = object;
export const getCacheToken = (name: string): symbol => handleToken('Cache', name);
export type HashCacheOptions<_V, _I> = object;
export const getHashCacheToken = (name: string): symbol => handleToken('HashCache', name);
@Injectable()
export class RedisCaches {
  define(name: string, _options: object): never {
    throw new Error(`${name}: not built yet`);
  }
  defineHash(name: string, options: object): never {
    return this.define(name, options);
  }
}
