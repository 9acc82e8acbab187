import { Module } from '@nestjs/common';
import { RedisSerials } from './index.js';

@Module({ providers: [RedisSerials], exports: [RedisSerials] })
export class SerialModule {}
