import { Module } from '@nestjs/common';
import { RedisRateLimiter } from './index.js';

@Module({ providers: [RedisRateLimiter], exports: [RedisRateLimiter] })
export class RateLimitModule {}
