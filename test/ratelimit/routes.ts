import { Controller, Get, UseGuards } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { createHttpApp } from '../support/app.js';

export const PLATFORMS = [
  {
    name: 'Express',
    options: (trustProxy = false) => ({ configure: (app) => app.set('trust proxy', trustProxy) }),
  },
  { name: 'Fastify', options: (trustProxy = false) => ({ adapter: new FastifyAdapter({ trustProxy }) }) },
];

/** A controller with one route, `GET /<path>`. Every one of them has the same class and method name. */
export function guarded(path: string, ...guards) {
  @Controller(path)
  class ItemsController {
    @Get()
    @UseGuards(...guards)
    list() {
      return 'ok';
    }
  }
  return ItemsController;
}

/** Takes the user from the header `x-user`, as JSON. */
export const authenticate = {
  canActivate(context) {
    const request = context.switchToHttp().getRequest();
    if (request.headers['x-user']) request.user = JSON.parse(request.headers['x-user']);
    return true;
  },
};

export const as = (user: unknown) => ({ 'x-user': JSON.stringify(user) });

export async function serve(options: Parameters<typeof createHttpApp>[0]) {
  const { app, url } = await createHttpApp(options);
  const get = async (path: string, headers = {}, init = {}) => {
    const response = await fetch(url + path, { headers, ...init });
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      text: await response.text(),
    };
  };
  /** The statuses of `count` requests, one after another. */
  const statuses = async (count: number, path: string, headers = {}) => {
    const seen: number[] = [];
    while (seen.length < count) seen.push((await get(path, headers)).status);
    return seen;
  };
  return { app, url, get, statuses };
}
