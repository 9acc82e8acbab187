import { Module } from '@nestjs/common';
import { RedisInventories } from './redis-inventories.js';

@Module({ providers: [RedisInventories], exports: [RedisInventories] })
export class InventoryModule {}
