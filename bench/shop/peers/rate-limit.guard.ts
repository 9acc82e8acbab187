import {
  HttpException,
  HttpStatus,
  Injectable,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { Request, Response } from 'express';
import { Redis } from 'ioredis';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import type { User } from '../../../examples/shop/src/users/user.entity.js';

const LIMIT = 20;

@Injectable()
export class RateLimitGuard implements CanActivate {
  private readonly limiter: RateLimiterRedis;

  constructor(redis: Redis) {
    this.limiter = new RateLimiterRedis({ storeClient: redis, points: LIMIT, duration: 60 });
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const http = context.switchToHttp();
    const { user } = http.getRequest<Request & { user: User }>();
    const result = await this.limiter.consume(user.id).catch((refusal: unknown) => {
      if (refusal instanceof RateLimiterRes) return refusal;
      throw refusal;
    });
    const response = http.getResponse<Response>();
    const seconds = Math.ceil(result.msBeforeNext / 1000);
    response.setHeader('X-RateLimit-Limit', LIMIT);
    response.setHeader('X-RateLimit-Remaining', result.remainingPoints);
    response.setHeader('X-RateLimit-Reset', seconds);
    if (result.consumedPoints <= LIMIT) return true;
    response.setHeader('Retry-After', seconds);
    throw new HttpException('Too Many Requests', HttpStatus.TOO_MANY_REQUESTS);
  }
}
