import { Module } from '@nestjs/common';
import { RedisCounters } from './index.js';

@Module({ providers: [RedisCounters], exports: [RedisCounters] })
export class CounterModule {}
