// The example shop's order path, built from the peers and plain SQL. It leaves out payment and expiry.
import { Module, ValidationPipe } from '@nestjs/common';
import { APP_PIPE, NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { createCache } from 'async-cache-dedupe';
import { Redis } from 'ioredis';
import { DataSource } from 'typeorm';
import { Order } from '../../../examples/shop/src/orders/order.entity.js';
import { Product } from '../../../examples/shop/src/products/product.entity.js';
import { readSettings } from '../../../examples/shop/src/settings.js';
import { User } from '../../../examples/shop/src/users/user.entity.js';
import { UsersController } from '../../../examples/shop/src/users/users.controller.js';
import { UsersService } from '../../../examples/shop/src/users/users.service.js';
import { OrdersController } from './orders.controller.js';
import { OrdersService } from './orders.service.js';

const { database, redisUrl, redisPrefix } = readSettings();

function connect(): Redis {
  return new Redis(redisUrl, {
    keyPrefix: `${redisPrefix}:`,
    enableAutoPipelining: process.env.AUTO_PIPELINING === 'true',
  });
}

function cachedUsers(client: Redis, { manager }: DataSource): Pick<UsersService, 'create' | 'find'> {
  const cache = createCache({ ttl: 600, storage: { type: 'redis', options: { client } } }).define(
    'user',
    (id: number) => manager.findOneBy(User, { id }),
  );
  return { create: (dto) => manager.save(manager.create(User, dto)), find: (id) => cache.user(id) };
}

@Module({
  imports: [TypeOrmModule.forRoot({ ...database, entities: [User, Product, Order], synchronize: true })],
  controllers: [UsersController, OrdersController],
  providers: [
    { provide: APP_PIPE, useValue: new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true }) },
    { provide: Redis, useFactory: connect },
    { provide: UsersService, inject: [Redis, DataSource], useFactory: cachedUsers },
    OrdersService,
  ],
})
class PeersShopModule {}

async function bootstrap(): Promise<void> {
  const app = await NestFactory.create(PeersShopModule, { logger: ['warn', 'error'] });
  await app.listen(0, '127.0.0.1');
  console.log(`The shop is at ${await app.getUrl()}`);
}

void bootstrap();
