import { Module } from '@nestjs/common';
import { RedisLocks } from './redis-locks.js';

@Module({ providers: [RedisLocks], exports: [RedisLocks] })
export class LockModule {}
