import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { prefix, redisUrl, type Part } from '../part.js';

export const part: Part = {
  imports: [RedisToolkitModule.forRoot({ prefix, redis: redisUrl, timeout: '10s' })],
};
