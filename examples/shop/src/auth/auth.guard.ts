import {
  createParamDecorator,
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { Request } from 'express';
import type { User } from '../users/user.entity.js';
import { UsersService } from '../users/users.service.js';

export const USER_HEADER = 'x-user-id';

type SignedInRequest = Request & { user?: User };

/** Believes the `x-user-id` header. Replace it with real authentication, which also sets `request.user`. */
@Injectable()
export class AuthGuard implements CanActivate {
  constructor(private readonly users: UsersService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    const id = request.header(USER_HEADER) ?? '';
    const user = /^\d{1,9}$/.test(id) && (await this.users.find(Number(id)));
    if (!user) throw new UnauthorizedException(`Send the id of a user as ${USER_HEADER}`);
    request.user = user;
    return true;
  }
}

export const CurrentUser = createParamDecorator(
  (_: unknown, context) => context.switchToHttp().getRequest<SignedInRequest>().user,
);
