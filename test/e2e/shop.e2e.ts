import { randomUUID } from 'node:crypto';
import { NestFactory } from '@nestjs/core';
import { getSerialToken, RedisLocks } from 'nestjs-redis-toolkit';
import request from 'supertest';
import { DataSource } from 'typeorm';
import { AppModule } from '../../examples/shop/src/app.module.js';
import { newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { DATABASES } from '../support/servers.js';
import { eventually, gate, times } from '../support/wait.js';

// These tests need only the servers' URLs, so they also run against containers.
describe.each(DATABASES)('the shop on $name', ({ newDatabase }) => {
  async function openShop({ stock = 3, paymentWindow = '15m' } = {}) {
    const settings = {
      DATABASE_URL: await newDatabase(),
      REDIS_PREFIX: newPrefix(),
      PAYMENT_WINDOW: paymentWindow,
    };
    const env = jest.replaceProperty(process, 'env', { ...process.env, ...settings });
    const app = await NestFactory.create(AppModule, { logger: false, abortOnError: false }).finally(() =>
      env.restore(),
    );
    onCleanup(() => app.close());
    await app.listen(0, '127.0.0.1');
    const http = request(await app.getUrl());
    await http.post('/products').send({ sku: 'kettle', name: 'Kettle', price: '10.50', stock }).expect(201);

    async function signUp(creditLimit = '1000') {
      const { id } = (await http.post('/users').send({ name: 'Customer', creditLimit }).expect(201)).body;
      const post = (path) => http.post(path).set('x-user-id', id);
      return {
        post,
        get: (path) => http.get(path).set('x-user-id', id),
        order: (more = {}) =>
          post('/orders').send({ requestId: randomUUID(), sku: 'kettle', quantity: 1, ...more }),
      };
    }
    const product = async () => (await http.get('/products/kettle').expect(200)).body;
    return { app, http, signUp, product, sql: (text) => app.get(DataSource).query(text) };
  }

  it('sells each unit once, under distinct numbers', async () => {
    const { signUp, sql } = await openShop({ stock: 10 });
    const users = await Promise.all(times(30, () => signUp()));
    const responses = await Promise.all(users.map((user) => user.order()));
    const numbers = responses.filter(({ status }) => status === 201).map(({ body }) => body.number);

    expect(new Set(numbers).size).toBe(10);
    expect(numbers[0]).toMatch(/^ORD\d{14}$/);
    expect(
      responses.filter(({ status, body }) => status === 409 && body.code === 'INSUFFICIENT_STOCK'),
    ).toHaveLength(20);
    expect(await sql('SELECT stock FROM products')).toEqual([{ stock: 0 }]);
  });

  it('gives a retried request its first order, even when sold out', async () => {
    const { signUp } = await openShop({ stock: 1 });
    const [user, requestId] = [await signUp(), randomUUID()];
    const responses = await Promise.all(times(3, () => user.order({ requestId }).expect(201)));
    expect(responses.map(({ body }) => body)).toEqual(times(3, () => responses[0]!.body));
  });

  it('makes a retry wait for a first attempt that holds the last unit', async () => {
    const { app, signUp, product } = await openShop({ stock: 1 });
    const [user, requestId] = [await signUp(), randomUUID()];
    const [numbers, locks] = [app.get(getSerialToken('order')), app.get(RedisLocks)];
    const [next, numbering] = [numbers.next.bind(numbers), gate()];
    jest.spyOn(numbers, 'next').mockImplementation(() => numbering.opened.then(() => next()));
    const first = user.order({ requestId }).then(({ body }) => body);
    await eventually(async () => (await product()).stock === 0);

    const [waits, retried] = [jest.spyOn(locks, 'withLock'), jest.fn()];
    const retry = user
      .order({ requestId })
      .then((response) => response)
      .finally(retried);
    await eventually(() => waits.mock.calls.length + retried.mock.calls.length > 0);
    numbering.open();
    expect(await retry).toMatchObject({ status: 201, body: await first });
  });

  it('opens no transaction to refuse an order once sold out, and still replays the last one', async () => {
    const { app, signUp } = await openShop({ stock: 1 });
    const [user, requestId] = [await signUp(), randomUUID()];
    const { body: order } = await user.order({ requestId }).expect(201);
    const transaction = jest.spyOn(app.get(DataSource), 'transaction');
    expect((await user.order().expect(409)).body.code).toBe('INSUFFICIENT_STOCK');
    expect(transaction).not.toHaveBeenCalled();
    await user.order({ requestId }).expect(201, order);
    expect((await user.order({ requestId, quantity: 2 }).expect(409)).body.code).toBe('ID_REUSED');
  });

  it("holds a credit limit against one user's concurrent orders, and puts the refused stock back", async () => {
    const { signUp, product } = await openShop({ stock: 10 });
    const user = await signUp('21.00');
    const responses = await Promise.all(times(6, () => user.order()));
    expect(responses.map(({ status }) => status).sort()).toEqual([201, 201, 402, 402, 402, 402]);
    expect(await product()).toMatchObject({ stock: 8 });
  });

  it('takes a payment and a refund once each', async () => {
    const { signUp, product } = await openShop();
    const user = await signUp();
    const path = `/orders/${(await user.order({ quantity: 2 }).expect(201)).body.number}`;
    await user.post(`${path}/refund`).expect(409);
    await (await signUp()).post(`${path}/payment`).expect(404);
    await Promise.all(times(2, () => user.post(`${path}/payment`).expect(200)));
    expect(await product()).toMatchObject({ stock: 1 });
    await Promise.all(times(2, () => user.post(`${path}/refund`).expect(200)));
    expect((await user.get(path)).body).toMatchObject({ status: 'refunded', unitPrice: '10.50' });
    expect(await product()).toMatchObject({ stock: 3 });
  });

  it('cancels an unpaid order, resells its stock and refuses the late payment', async () => {
    const { signUp, product } = await openShop({ paymentWindow: '300ms' });
    const user = await signUp();
    const path = `/orders/${(await user.order().expect(201)).body.number}`;
    await eventually(async () => (await user.get(path)).body.status === 'expired');
    await user.post(`${path}/payment`).expect(409);
    await eventually(async () => (await product()).stock === 3);
  });

  it('limits each user to 20 orders a minute', async () => {
    const { signUp } = await openShop({ stock: 1 });
    const user = await signUp();
    const limited = (await Promise.all(times(23, () => user.order()))).filter(({ status }) => status === 429);
    expect(limited).toHaveLength(3);
    expect(Number(limited[0]!.headers['retry-after'])).toBeGreaterThan(0);
    await (await signUp()).order().expect(409);
  });

  it('counts views, and serves a product from the cache until it is renamed', async () => {
    const { http, product, sql } = await openShop();
    await product();
    await sql("UPDATE products SET name = 'Behind the cache'");
    expect(await product()).toEqual({ sku: 'kettle', name: 'Kettle', price: '10.50', stock: 3, views: 2 });
    await http.patch('/products/kettle').send({ name: 'Better kettle' }).expect(204);
    expect(await product()).toMatchObject({ name: 'Better kettle', views: 3 });
  });

  it('finds a product and a user that were asked for before they existed', async () => {
    const { http, signUp } = await openShop();
    await http.get('/products/pan').expect(404);
    await http.get('/users/me').set('x-user-id', '1').expect(401);
    await http.post('/products').send({ sku: 'pan', name: 'Pan', price: '5', stock: 1 }).expect(201);
    await http.get('/products/pan').expect(200);
    expect((await (await signUp()).get('/users/me')).body).toMatchObject({ id: 1 });
  });

  it('refuses bad input', async () => {
    const { http, signUp } = await openShop();
    const user = await signUp();
    await user.order({ quantity: -5 }).expect(400);
    await user.order({ sku: 'unknown' }).expect(404);
    await http.post('/products').send({ sku: 'kettle', name: 'Again', price: '1', stock: 1 }).expect(409);
    await http.post('/orders').expect(401);
  });
});
