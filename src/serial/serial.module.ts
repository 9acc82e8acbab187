import { Module } from '@nestjs/common';
import { RedisSerials } from './serials.service.js';

@Module({ providers: [RedisSerials], exports: [RedisSerials] })
export class SerialModule {}
