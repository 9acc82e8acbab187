import { Module } from '@nestjs/common';
import { RedisCaches } from './index.js';

@Module({ providers: [RedisCaches], exports: [RedisCaches] })
export class CacheModule {}
