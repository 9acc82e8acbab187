import { Module } from '@nestjs/common';
import { getRepositoryToken, TypeOrmModule } from '@nestjs/typeorm';
import { RedisToolkitModule, type InventoryOptions } from 'nestjs-redis-toolkit';
import type { Repository } from 'typeorm';
import { Order } from '../orders/order.entity.js';
import { Product } from '../products/product.entity.js';

function productInventory(orders: Repository<Order>): InventoryOptions {
  return {
    table: { entity: Product, sku: 'sku', stock: 'stock', price: 'price' },
    // The units are back on sale by now. This may run twice, which the condition makes harmless.
    onExpired: (reservationId) => orders.update({ reservationId, status: 'unpaid' }, { status: 'expired' }),
  };
}

/** The one inventory, which products show and orders draw on. */
@Module({
  imports: [
    RedisToolkitModule.forFeatureAsync({
      imports: [TypeOrmModule.forFeature([Order, Product])],
      inject: [getRepositoryToken(Order)],
      inventories: { products: productInventory },
    }),
  ],
  exports: [RedisToolkitModule],
})
export class StockModule {}
