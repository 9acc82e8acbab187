import { Body, Controller, Get, Post, UseGuards } from '@nestjs/common';
import { ApiSecurity } from '@nestjs/swagger';
import { AuthGuard, CurrentUser, USER_HEADER } from '../auth/auth.guard.js';
import { CreateUserDto } from './create-user.dto.js';
import { User } from './user.entity.js';
import { UsersService } from './users.service.js';

@Controller('users')
export class UsersController {
  constructor(private readonly users: UsersService) {}

  /** Anyone may sign up with any credit limit here. In a real shop, the server sets it. */
  @Post()
  create(@Body() dto: CreateUserDto): Promise<User> {
    return this.users.create(dto);
  }

  @Get('me')
  @ApiSecurity(USER_HEADER)
  @UseGuards(AuthGuard)
  me(@CurrentUser() user: User): User {
    return user;
  }
}
