import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { InjectInventory, InjectSerial, type Inventory, type Serial } from 'nestjs-redis-toolkit';
import { TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { Repository, type EntityManager } from 'typeorm';
import { readSettings } from '../settings.js';
import type { User } from '../users/user.entity.js';
import { checkCredit } from './check-credit.js';
import type { PlaceOrderDto } from './order.dto.js';
import { Order, type OrderStatus } from './order.entity.js';

@Injectable()
export class OrdersService {
  private readonly paymentWindow = readSettings().paymentWindow;

  constructor(
    private readonly transactions: TransactionRunner,
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @InjectSerial('order') private readonly numbers: Serial,
    @InjectInventory('products') private readonly inventory: Inventory,
  ) {}

  /** Holds the stock until the order is paid or expires. Sold out is a 409, thrown by the inventory. */
  async place(user: User, { requestId, sku, quantity }: PlaceOrderDto): Promise<Order> {
    const reservationId = `${user.id}:${requestId.toLowerCase()}`;
    // Most buyers in a sale come too late, and need no lock or transaction to learn it. A retry always passes.
    await this.inventory.check([{ sku, quantity }], { id: reservationId });

    return this.forUser(user, async (tx) => {
      const { replayed, lines } = await this.inventory.reserve([{ sku, quantity }], {
        id: reservationId,
        ttl: this.paymentWindow,
        tx,
      });
      if (replayed) return tx.findOneByOrFail(Order, { reservationId });

      const order = tx.create(Order, {
        number: await this.numbers.next(),
        reservationId,
        userId: user.id,
        sku,
        quantity,
        unitPrice: lines[0]!.price!,
        status: 'unpaid',
      });
      await tx.insert(Order, order);
      // If this throws, the order rolls back and its stock goes back on sale.
      await checkCredit(tx, user);
      return order;
    });
  }

  /** A payment that comes too late is a 409, thrown by the inventory. */
  pay(user: User, number: string): Promise<Order> {
    return this.advance(user, number, { from: 'unpaid', to: 'paid' }, (tx, order) =>
      this.inventory.confirm(order.reservationId, { tx }),
    );
  }

  refund(user: User, number: string): Promise<Order> {
    return this.advance(user, number, { from: 'paid', to: 'refunded' }, (tx, order) =>
      this.inventory.refund(order.reservationId, { id: `refund:${order.number}`, tx }),
    );
  }

  async find(user: User, number: string, orders = this.orders): Promise<Order> {
    const order = await orders.findOneBy({ number, userId: user.id });
    if (!order) throw new NotFoundException();
    return order;
  }

  /** One user's transactions take turns, in all processes, so each sees what the last one wrote. */
  private forUser<Result>(user: User, work: (tx: EntityManager) => Promise<Result>): Promise<Result> {
    return this.transactions.run({ lock: `user:${user.id}` }, work);
  }

  private advance(
    user: User,
    number: string,
    { from, to }: Record<'from' | 'to', OrderStatus>,
    moveStock: (tx: EntityManager, order: Order) => Promise<unknown>,
  ): Promise<Order> {
    return this.forUser(user, async (tx) => {
      const order = await this.find(user, number, tx.getRepository(Order));
      if (order.status === to) return order;
      if (order.status !== from) throw new ConflictException(`The order is ${order.status}`);
      await moveStock(tx, order);
      await tx.update(Order, number, { status: to });
      return Object.assign(order, { status: to });
    });
  }
}
