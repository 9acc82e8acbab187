import { Module } from '@nestjs/common';
import { getRepositoryToken, TypeOrmModule } from '@nestjs/typeorm';
import { RedisToolkitModule, type CacheOptions } from 'nestjs-redis-toolkit';
import { In, type Repository } from 'typeorm';
import { User } from './user.entity.js';
import { UsersController } from './users.controller.js';
import { UsersService } from './users.service.js';

function userCache(users: Repository<User>): CacheOptions<User, number> {
  return {
    // Saving a User invalidates its entry and adds its id to the filter.
    entity: User,
    // Concurrent misses become one query.
    loadMany: (ids) => users.findBy({ id: In(ids) }),
    ttl: '10m',
    // Made-up ids are turned away without a query.
    bloom: {
      capacity: 1_000_000,
      ids: async () => (await users.find({ select: { id: true } })).map(({ id }) => id),
    },
  };
}

@Module({
  imports: [
    TypeOrmModule.forFeature([User]),
    RedisToolkitModule.forFeatureAsync({
      imports: [TypeOrmModule.forFeature([User])],
      inject: [getRepositoryToken(User)],
      caches: { user: userCache },
    }),
  ],
  controllers: [UsersController],
  providers: [UsersService],
  exports: [UsersService],
})
export class UsersModule {}
