import { Injectable } from '@nestjs/common';
import { handleToken } from '../core/definitions.js';
export type CounterOptions = object;
export const getCounterToken = (name: string): symbol => handleToken('Counter', name);
@Injectable()
export class RedisCounters {
  define(name: string, _options: object): never {
    throw new Error(`${name}: not built yet`);
  }
}
