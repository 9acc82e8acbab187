import { RedisModule } from '@liaoliaots/nestjs-redis';
import { Module, ValidationPipe } from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RedisToolkitTypeOrmModule } from 'nestjs-redis-toolkit/typeorm';
import { OrdersModule } from './orders/orders.module.js';
import { ProductsModule } from './products/products.module.js';
import { readSettings } from './settings.js';
import { StatsModule } from './stats/stats.module.js';
import { UsersModule } from './users/users.module.js';

@Module({
  imports: [
    // The toolkit copies this client's settings into connections of its own.
    RedisModule.forRootAsync({
      useFactory: () => ({ config: { url: readSettings().redisUrl, lazyConnect: true } }),
    }),
    RedisToolkitModule.forRootAsync({ useFactory: () => ({ prefix: readSettings().redisPrefix }) }),
    // In production, run migrations instead of `synchronize` and `createTables`.
    TypeOrmModule.forRootAsync({
      useFactory: () => ({ ...readSettings().database, autoLoadEntities: true, synchronize: true }),
    }),
    RedisToolkitTypeOrmModule.forRoot({ createTables: true }),
    UsersModule,
    ProductsModule,
    OrdersModule,
    StatsModule,
  ],
  providers: [
    { provide: APP_PIPE, useValue: new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true }) },
  ],
})
export class AppModule {}
