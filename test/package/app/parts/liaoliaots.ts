import { RedisModule } from '@liaoliaots/nestjs-redis';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { prefix, redisUrl, type Part } from '../part.js';

export const part: Part = {
  imports: [
    RedisToolkitModule.forRoot({ prefix, timeout: '10s' }),
    RedisModule.forRoot({ config: { url: redisUrl } }),
  ],
};
