import { Controller, Get, Injectable, UseGuards } from '@nestjs/common';
import {
  Cached,
  InjectCache,
  InjectCounter,
  InjectInventory,
  InjectSerial,
  RateLimit,
  RedisLocks,
  RedisToolkitModule,
  WithLock,
  type Cache,
  type Counter,
  type Durability,
  type Inventory,
  type Serial,
} from 'nestjs-redis-toolkit';

export class User {
  id!: number;
  joined!: Date;
}

@Injectable()
export class Shop {
  private reports = 0;

  constructor(
    // With no @Inject, as apps write it.
    readonly locks: RedisLocks,
    @InjectSerial('order') readonly numbers: Serial,
    @InjectCounter('views') readonly views: Counter,
    @InjectCache('user') readonly users: Cache<User, number>,
    @InjectInventory('main') readonly stock: Inventory,
  ) {}

  @WithLock((sku: string) => `sku:${sku}`)
  async order(sku: string) {
    await this.stock.deduct([{ sku, quantity: 1 }]);
    return this.numbers.next();
  }

  @Cached({ name: 'report', ttl: '1m' })
  async report() {
    return ++this.reports;
  }
}

@Controller()
export class ShopController {
  constructor(private readonly shop: Shop) {}

  @Get('order')
  @UseGuards(RateLimit(2, 60))
  order() {
    return this.shop.order('kettle');
  }
}

export function handles(durability: Durability) {
  let loads = 0;
  return RedisToolkitModule.forFeature({
    serials: { order: { format: 'ORD{yyyyMMdd}{seq:5}', timeZone: 'UTC', durability } },
    counters: { views: { durability } },
    caches: { user: { load: (id: number) => ({ id, joined: new Date(++loads) }), type: User, ttl: '10m' } },
    inventories: { main: { durability } },
  });
}
