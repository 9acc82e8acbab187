import { Body, Controller, Post, UseGuards } from '@nestjs/common';
import { AuthGuard, CurrentUser } from '../../../examples/shop/src/auth/auth.guard.js';
import { PlaceOrderDto } from '../../../examples/shop/src/orders/order.dto.js';
import type { Order } from '../../../examples/shop/src/orders/order.entity.js';
import { User } from '../../../examples/shop/src/users/user.entity.js';
import { OrdersService } from './orders.service.js';
import { RateLimitGuard } from './rate-limit.guard.js';

@Controller('orders')
@UseGuards(AuthGuard)
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Post()
  @UseGuards(RateLimitGuard)
  place(@CurrentUser() user: User, @Body() dto: PlaceOrderDto): Promise<Order> {
    return this.orders.place(user, dto);
  }
}
