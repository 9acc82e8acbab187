import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { InjectCache, type Cache } from 'nestjs-redis-toolkit';
import { Repository } from 'typeorm';
import type { CreateUserDto } from './create-user.dto.js';
import { User } from './user.entity.js';

@Injectable()
export class UsersService {
  constructor(
    @InjectRepository(User) private readonly users: Repository<User>,
    @InjectCache('user') private readonly cache: Cache<User, number>,
  ) {}

  create(dto: CreateUserDto): Promise<User> {
    return this.users.save(this.users.create(dto));
  }

  find(id: number): Promise<User | null> {
    return this.cache.get(id);
  }
}
