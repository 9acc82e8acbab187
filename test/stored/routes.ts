// The guarded routes of the app that wrote the fixtures. Like handles.ts, add to it but change nothing.
import { Controller, Get, UseGuards } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { RateLimit } from 'nestjs-redis-toolkit';

const signIn = {
  canActivate: (context) => Boolean((context.switchToHttp().getRequest().user = { id: 'ann' })),
};

const GUARDS = {
  open: [],
  twins: [RateLimit(10, '1d'), RateLimit(20, '1d')],
  named: [RateLimit(10, '1d', { bucket: 'search', algorithm: 'sliding-window' })],
  mine: [signIn, RateLimit(10, '1d')],
};

class Pages {
  open() {}
  twins() {}
  named() {}
  mine() {}
}

// Applied by hand, because the writer runs under a tsconfig that gives tests no decorators.
Controller('pages')(Pages);
for (const [route, guards] of Object.entries(GUARDS)) {
  const method = Object.getOwnPropertyDescriptor(Pages.prototype, route)!;
  for (const decorate of [Get(route), UseGuards(...guards)]) decorate(Pages.prototype, route, method);
}

export const ROUTES = {
  controllers: [Pages],
  providers: [{ provide: APP_GUARD, useClass: RateLimit(100, '7d') }],
};

/** Calls each route once. Gives for each what every one of its guards has left, from the RateLimit header. */
export async function callRoutes(url: string) {
  const left: Record<string, number[]> = {};
  for (const route of Object.keys(GUARDS)) {
    const header = (await fetch(`${url}/pages/${route}`)).headers.get('ratelimit')!;
    left[route] = Array.from(header.matchAll(/;r=(\d+)/g), ([, remaining]) => Number(remaining));
  }
  return left;
}
