import { Module } from '@nestjs/common';
import { RedisSerials } from './redis-serials.js';

@Module({ providers: [RedisSerials], exports: [RedisSerials] })
export class SerialModule {}
