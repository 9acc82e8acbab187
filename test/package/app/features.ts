import { deepStrictEqual as equal, match, ok, rejects } from 'node:assert';
import type { INestApplication } from '@nestjs/common';
import { LockBusyError, RedisRateLimiter } from 'nestjs-redis-toolkit';
import { Shop, User } from './shop.js';

/** Runs all six features of an app that is listening. */
export async function checkFeatures(app: INestApplication) {
  const shop = app.get(Shop);
  const url = await app.getUrl();

  await shop.stock.create('kettle', { stock: 1, price: '199.00' });
  const [sold, soldOut, limited] = [
    await fetch(`${url}/order`),
    await fetch(`${url}/order`),
    await fetch(`${url}/order`),
  ];
  equal([sold.status, soldOut.status, limited.status], [200, 409, 429]);
  match(await sold.text(), /^ORD\d{8}00001$/);
  match(await soldOut.text(), /INSUFFICIENT_STOCK/);
  match(await limited.text(), /RATE_LIMITED/);

  const { remaining, degraded } = await app.get(RedisRateLimiter).consume('ann', { limit: 5, window: '1m' });
  equal([remaining, degraded], [4, false]);

  const lock = await shop.locks.acquire('sku:kettle');
  await rejects(shop.order('kettle'), LockBusyError);
  const waiter = shop.locks.withLock('sku:kettle', ({ token }) => token);
  await lock.release();
  ok((await waiter) > lock.token);

  await Promise.all([shop.views.increment('a'), shop.views.increment('b', 5), shop.views.increment('a')]);
  equal(await shop.views.get('a'), 2);
  equal((await shop.views.top(1))[0]?.total, 5);

  await shop.users.get(7);
  const hit = await shop.users.get(7);
  ok(hit instanceof User);
  equal(hit.joined.getTime(), 1);
  await shop.users.invalidate(7);
  equal((await shop.users.get(7))?.joined.getTime(), 2);
  equal([await shop.report(), await shop.report()], [1, 1]);
}
