import { HttpException, HttpStatus } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { User } from '../users/user.entity.js';
import { Order } from './order.entity.js';

/** Throws a 402 if the user's unpaid orders, as this transaction sees them, pass their credit limit. */
export async function checkCredit(tx: EntityManager, user: User): Promise<void> {
  const overLimit: unknown = await tx
    .createQueryBuilder(Order, 'o')
    .select('o.userId')
    .where({ userId: user.id, status: 'unpaid' })
    .groupBy('o.userId')
    .having('SUM(o.unitPrice * o.quantity) > :limit', { limit: user.creditLimit })
    .getRawOne();
  if (overLimit)
    throw new HttpException('Your unpaid orders would pass your credit limit', HttpStatus.PAYMENT_REQUIRED);
}
