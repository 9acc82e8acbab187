import { Body, Controller, Get, HttpCode, HttpStatus, Param, Post, UseGuards } from '@nestjs/common';
import { ApiSecurity } from '@nestjs/swagger';
import { RateLimit } from 'nestjs-redis-toolkit';
import { AuthGuard, CurrentUser, USER_HEADER } from '../auth/auth.guard.js';
import { User } from '../users/user.entity.js';
import { OrderParams, PlaceOrderDto } from './order.dto.js';
import { Order } from './order.entity.js';
import { OrdersService } from './orders.service.js';

@Controller('orders')
@ApiSecurity(USER_HEADER)
@UseGuards(AuthGuard)
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  // The controller's guard runs first, so each user has a limit of their own.
  @Post()
  @UseGuards(RateLimit(20, 60))
  place(@CurrentUser() user: User, @Body() dto: PlaceOrderDto): Promise<Order> {
    return this.orders.place(user, dto);
  }

  @Get(':number')
  find(@CurrentUser() user: User, @Param() { number }: OrderParams): Promise<Order> {
    return this.orders.find(user, number);
  }

  @Post(':number/payment')
  @HttpCode(HttpStatus.OK)
  pay(@CurrentUser() user: User, @Param() { number }: OrderParams): Promise<Order> {
    return this.orders.pay(user, number);
  }

  @Post(':number/refund')
  @HttpCode(HttpStatus.OK)
  refund(@CurrentUser() user: User, @Param() { number }: OrderParams): Promise<Order> {
    return this.orders.refund(user, number);
  }
}
