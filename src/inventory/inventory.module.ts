import { Module } from '@nestjs/common';
import { RedisInventories } from './index.js';

@Module({ providers: [RedisInventories], exports: [RedisInventories] })
export class InventoryModule {}
