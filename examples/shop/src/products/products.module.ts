import { Module } from '@nestjs/common';
import { getRepositoryToken, TypeOrmModule } from '@nestjs/typeorm';
import { RedisToolkitModule, type CacheOptions } from 'nestjs-redis-toolkit';
import type { Repository } from 'typeorm';
import { StatsModule } from '../stats/stats.module.js';
import { StatsService } from '../stats/stats.service.js';
import { StockModule } from '../stock/stock.module.js';
import { Product } from './product.entity.js';
import { ProductsController } from './products.controller.js';
import { ProductsService, type ProductDetails } from './products.service.js';

function productCache(
  products: Repository<Product>,
  stats: StatsService,
): CacheOptions<ProductDetails, string> {
  return {
    async load(sku) {
      await stats.countProductLoad();
      return products.findOne({ where: { sku }, select: { sku: true, name: true } });
    },
    ttl: '10m',
    nullTtl: '30s',
  };
}

@Module({
  imports: [
    StockModule,
    RedisToolkitModule.forFeature({
      counters: { 'product-views': { column: { entity: Product, property: 'views' } } },
    }),
    RedisToolkitModule.forFeatureAsync({
      imports: [TypeOrmModule.forFeature([Product]), StatsModule],
      inject: [getRepositoryToken(Product), StatsService],
      caches: { product: productCache },
    }),
  ],
  controllers: [ProductsController],
  providers: [ProductsService],
})
export class ProductsModule {}
