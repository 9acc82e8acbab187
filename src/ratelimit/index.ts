import { Injectable } from '@nestjs/common';

@Injectable()
export class RedisRateLimiter {}
