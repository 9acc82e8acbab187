import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import {
  InjectCache,
  InjectCounter,
  InjectInventory,
  type Cache,
  type Counter,
  type Inventory,
} from 'nestjs-redis-toolkit';
import { TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import type { CreateProductDto } from './product.dto.js';
import { Product } from './product.entity.js';

/** The part of a product that seldom changes, and so is cached. */
export type ProductDetails = Pick<Product, 'sku' | 'name'>;

@Injectable()
export class ProductsService {
  constructor(
    private readonly transactions: TransactionRunner,
    @InjectCache('product') private readonly details: Cache<ProductDetails, string>,
    @InjectCounter('product-views') private readonly views: Counter,
    @InjectInventory('products') private readonly inventory: Inventory,
  ) {}

  async create(dto: CreateProductDto): Promise<void> {
    await this.transactions.run({ lock: `product:${dto.sku}` }, async (tx) => {
      if (await tx.existsBy(Product, { sku: dto.sku })) throw new ConflictException('This SKU exists');
      await tx.insert(Product, dto);
      // Someone may have asked for this SKU already, and the cache remembers that it was missing.
      await this.details.added(dto.sku, { tx });
    });
    await this.inventory.resync(dto.sku);
  }

  rename(sku: string, name: string): Promise<void> {
    return this.transactions.run({}, async (tx) => {
      const { affected } = await tx.update(Product, sku, { name });
      if (!affected) throw new NotFoundException();
      // Once the transaction has committed, no process serves the old name.
      await this.details.invalidate(sku, { tx });
    });
  }

  async view(sku: string): Promise<Product> {
    const details = await this.details.get(sku);
    const item = details && (await this.inventory.get(sku));
    if (!item) throw new NotFoundException();
    await this.views.increment(sku);
    return { ...details, price: item.price!, stock: item.stock, views: await this.views.get(sku) };
  }
}
