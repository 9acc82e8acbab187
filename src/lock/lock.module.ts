import { Module } from '@nestjs/common';
import { RedisLocks } from './index.js';

@Module({ providers: [RedisLocks], exports: [RedisLocks] })
export class LockModule {}
