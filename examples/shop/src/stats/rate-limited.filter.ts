import { Catch, Inject, type ArgumentsHost } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { RateLimitedError } from 'nestjs-redis-toolkit';
import { StatsService } from './stats.service.js';

/** Counts each 429, then answers as Nest would. */
@Catch(RateLimitedError)
export class RateLimitedFilter extends BaseExceptionFilter {
  @Inject(StatsService)
  private readonly stats!: StatsService;

  override catch(error: RateLimitedError, host: ArgumentsHost): void {
    this.stats.countLimitedRequest();
    super.catch(error, host);
  }
}
