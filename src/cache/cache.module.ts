import { Module } from '@nestjs/common';
import { RedisCaches } from './redis-caches.js';

@Module({ providers: [RedisCaches], exports: [RedisCaches] })
export class CacheModule {}
