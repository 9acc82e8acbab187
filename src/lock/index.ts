import { Injectable } from '@nestjs/common';

@Injectable()
export class RedisLocks {}
