import { Injectable } from '@nestjs/common';
import { handleToken } from '../core/definitions.js';
export type SerialOptions = object;
export const getSerialToken = (name: string): symbol => handleToken('Serial', name);
@Injectable()
export class RedisSerials {
  define(name: string, _options: object): never {
    throw new Error(`${name}: not built yet`);
  }
}
