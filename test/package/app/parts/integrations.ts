import { deepStrictEqual as equal, match } from 'node:assert';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { instrumentRedisToolkit } from 'nestjs-redis-toolkit/opentelemetry';
import { RedisToolkitHealthIndicator } from 'nestjs-redis-toolkit/terminus';
import { RedisThrottlerStorage } from 'nestjs-redis-toolkit/throttler';
import { prefix, redisUrl, type Part } from '../part.js';

instrumentRedisToolkit();

@Controller()
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly redis: RedisToolkitHealthIndicator,
  ) {}

  @Get('health')
  @UseGuards(ThrottlerGuard)
  check() {
    return this.health.check([() => this.redis.isHealthy('redis')]);
  }
}

export const part: Part = {
  imports: [
    TerminusModule,
    ThrottlerModule.forRoot({
      throttlers: [{ limit: 1, ttl: 60_000 }],
      storage: new RedisThrottlerStorage(redisUrl, { prefix, timeout: '10s', onOutage: 'deny' }),
    }),
  ],
  providers: [RedisToolkitHealthIndicator],
  controllers: [HealthController],

  async check(app) {
    const health = async () => fetch(`${await app.getUrl()}/health`);
    match(await (await health()).text(), /"redis":\{"status":"up"/);
    equal((await health()).status, 429);
  },
};
