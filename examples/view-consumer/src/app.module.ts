import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RedisToolkitTypeOrmModule } from 'nestjs-redis-toolkit/typeorm';
import { setting } from './setting.js';
import { ViewsController } from './views.controller.js';

@Module({
  imports: [
    TypeOrmModule.forRoot({ type: 'postgres', url: setting('DATABASE_URL') }),
    RedisToolkitModule.forRoot({ prefix: 'news', redis: setting('REDIS_URL') }),
    RedisToolkitTypeOrmModule.forRoot({ createTables: true }),
    // Event ids must be kept for longer than a message can wait to be delivered again.
    RedisToolkitModule.forFeature({ counters: { 'article-views': { keepEventsFor: '7d' } } }),
  ],
  controllers: [ViewsController],
})
export class AppModule {}
