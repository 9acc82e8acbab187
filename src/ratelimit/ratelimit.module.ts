import { Module } from '@nestjs/common';
import { Buckets } from './buckets.js';
import { Counts } from './counts.js';
import { GlobalGuards } from './guard/global-guards.js';
import { Routes } from './guard/routes.js';
import { RedisRateLimiter } from './redis-rate-limiter.js';

@Module({
  providers: [Buckets, Counts, GlobalGuards, RedisRateLimiter, Routes],
  exports: [RedisRateLimiter, Routes],
})
export class RateLimitModule {}
