import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import { Redis } from 'ioredis';
import { Mutex } from 'redis-semaphore';
import { DataSource, QueryFailedError, type EntityManager } from 'typeorm';
import { checkCredit } from '../../../examples/shop/src/orders/check-credit.js';
import type { PlaceOrderDto } from '../../../examples/shop/src/orders/order.dto.js';
import { Order } from '../../../examples/shop/src/orders/order.entity.js';
import type { User } from '../../../examples/shop/src/users/user.entity.js';

const UNIQUE_VIOLATION = '23505';

// One snapshot, so a retry never sees the stock that its first attempt took without seeing its order.
const READ_OFFER =
  'SELECT price, stock, EXISTS (SELECT FROM orders WHERE "reservationId" = $2) AS placed FROM products WHERE sku = $1';
const TAKE_STOCK = 'UPDATE products SET stock = stock - $2 WHERE sku = $1 AND stock >= $2';

interface Offer {
  price: string;
  stock: number;
  placed: boolean;
}

function conflict(code: string): ConflictException {
  return new ConflictException({ statusCode: 409, code, message: 'Conflict' });
}

function isDuplicate(error: unknown): boolean {
  return error instanceof QueryFailedError && (error as { code?: string }).code === UNIQUE_VIOLATION;
}

@Injectable()
export class OrdersService {
  constructor(
    private readonly dataSource: DataSource,
    private readonly redis: Redis,
  ) {}

  /** Sold out costs one query, and no lock or transaction. */
  async place(user: User, dto: PlaceOrderDto): Promise<Order> {
    const { requestId, sku, quantity } = dto;
    const reservationId = `${user.id}:${requestId.toLowerCase()}`;
    const [offer] = await this.dataSource.query<Offer[]>(READ_OFFER, [sku, reservationId]);
    if (!offer) throw new NotFoundException();
    if (offer.placed) return this.replay(reservationId, dto);
    if (offer.stock < quantity) throw conflict('INSUFFICIENT_STOCK');

    const order = this.dataSource.manager.create(Order, {
      number: await this.nextNumber(),
      reservationId,
      userId: user.id,
      sku,
      quantity,
      unitPrice: offer.price,
      status: 'unpaid',
    });
    const mutex = new Mutex(this.redis, `user:${user.id}`);
    await mutex.acquire();
    try {
      await this.dataSource.transaction((tx) => this.save(tx, user, order));
      return order;
    } catch (error) {
      if (isDuplicate(error)) return await this.replay(reservationId, dto);
      throw error;
    } finally {
      await mutex.release();
    }
  }

  private async save(tx: EntityManager, user: User, order: Order): Promise<void> {
    await tx.insert(Order, order);
    await checkCredit(tx, user);
    // Last, because every buyer waits for this row until COMMIT.
    const [, taken] = await tx.query<[unknown, number]>(TAKE_STOCK, [order.sku, order.quantity]);
    if (taken === 0) throw conflict('INSUFFICIENT_STOCK');
  }

  private async replay(reservationId: string, { sku, quantity }: PlaceOrderDto): Promise<Order> {
    const order = await this.dataSource.manager.findOneByOrFail(Order, { reservationId });
    if (order.sku !== sku || order.quantity !== quantity) throw conflict('ID_REUSED');
    return order;
  }

  private async nextNumber(): Promise<string> {
    const day = new Date().toISOString().slice(0, 10).replaceAll('-', '');
    return `ORD${day}${String(await this.redis.incr(`order:${day}`)).padStart(6, '0')}`;
  }
}
