import { Injectable } from '@nestjs/common';
import { handleToken } from '../core/definitions.js';
export type InventoryOptions = object;
export const getInventoryToken = (name: string): symbol => handleToken('Inventory', name);
@Injectable()
export class RedisInventories {
  define(name: string, _options: object): never {
    throw new Error(`${name}: not built yet`);
  }
}
