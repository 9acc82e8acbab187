import { Module } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RateLimitedFilter } from './rate-limited.filter.js';
import { StatsService } from './stats.service.js';

@Module({
  imports: [RedisToolkitModule.forFeature({ counters: { stats: {} } })],
  providers: [StatsService, { provide: APP_FILTER, useClass: RateLimitedFilter }],
  exports: [StatsService],
})
export class StatsModule {}
