import { once } from 'node:events';
import { ApolloDriver } from '@nestjs/apollo';
import { Controller, Logger, UseGuards } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { ClientProxyFactory, MessagePattern, Transport } from '@nestjs/microservices';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { RateLimit } from 'nestjs-redis-toolkit';
import { firstValueFrom } from 'rxjs';
import { io } from 'socket.io-client';
import { onCleanup } from '../support/cleanup.js';
import { as, serve } from './routes.js';

const REFUSED = { code: 'RATE_LIMITED', statusCode: 429, retryAfter: expect.any(Number) };

test('GraphQL: each field is limited by user or address, aliases too, with a coded error that is not logged', async () => {
  @Resolver()
  class Books {
    @Query(() => String, { nullable: true })
    title() {
      return 'ok';
    }

    @Query(() => String, { nullable: true })
    author() {
      return 'ok';
    }
  }
  const context = ({ req }) => ({ user: JSON.parse(req.headers['x-user'] ?? 'null') });
  const { get } = await serve({
    imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true, context })],
    providers: [Books, { provide: APP_GUARD, useClass: RateLimit(2, 600) }],
  });
  const ask = async (query: string, headers = {}) => {
    const init = { method: 'POST', body: JSON.stringify({ query }) };
    const response = await get('/graphql', { ...headers, 'content-type': 'application/json' }, init);
    return { headers: response.headers, ...JSON.parse(response.text) };
  };

  const logged = jest.spyOn(Logger.prototype, 'error');
  onCleanup(() => logged.mockRestore());

  const { data, errors, headers } = await ask('{ a: title b: title c: title }');

  expect(data).toEqual({ a: 'ok', b: 'ok', c: null });
  expect(errors).toMatchObject([{ message: 'Too Many Requests', path: ['c'], extensions: REFUSED }]);
  expect(logged).not.toHaveBeenCalled();
  expect(headers).toMatchObject({ 'retry-after': expect.any(String), 'x-ratelimit-remaining': '0' });
  expect((await ask('{ author }')).data).toEqual({ author: 'ok' });
  expect((await ask('{ title }', as({ id: 1 }))).data).toEqual({ title: 'ok' });
});

test('WebSocket: messages are limited across reconnects, and a payload cannot choose its identity', async () => {
  @WebSocketGateway()
  class Chat {
    handleConnection(client) {
      if (client.handshake.auth.token === 'secret') client.data.user = { id: 1 };
    }

    @SubscribeMessage('say')
    @UseGuards(RateLimit(1, 600))
    say() {
      return { event: 'said', data: 'ok' };
    }
  }
  const { url } = await serve({ providers: [Chat] });
  const say = async (payload: object, auth = {}) => {
    const socket = io(url, { transports: ['websocket'], forceNew: true, auth });
    onCleanup(() => socket.close());
    await once(socket as never, 'connect');
    socket.emit('say', payload);
    return new Promise((resolve) => socket.once('said', resolve).once('exception', resolve));
  };

  expect(await say({})).toBe('ok');
  expect(await say({ user: { id: 2 }, ip: '192.0.2.1' }, { user: { id: 2 } })).toMatchObject(REFUSED);
  expect(await say({}, { token: 'secret' })).toBe('ok');
  expect(await say({}, { token: 'secret' })).toMatchObject({ ...REFUSED, status: 'error' });
});

test('microservice: messages are limited, and a payload chooses its identity only through `by`', async () => {
  @Controller()
  class Jobs {
    @MessagePattern('shared')
    @UseGuards(RateLimit(1, 600))
    shared() {
      return 'ok';
    }

    @MessagePattern({ cmd: 'tenant' })
    @UseGuards(RateLimit(1, 600, { by: (payload) => payload.tenant }))
    perTenant() {
      return 'ok';
    }

    @MessagePattern('ip')
    @UseGuards(RateLimit(1, 600, { by: 'ip' }))
    perAddress() {
      return 'ok';
    }
  }
  const { app } = await serve({ controllers: [Jobs] });
  const host = '127.0.0.1';
  const service = app.connectMicroservice({ transport: Transport.TCP, options: { host, port: 0 } });
  await app.startAllMicroservices();
  const { port } = service.unwrap<{ address() }>().address();
  const client = ClientProxyFactory.create({ transport: Transport.TCP, options: { host, port } });
  onCleanup(() => client.close());
  const send = (pattern, payload) => firstValueFrom(client.send(pattern, payload));

  expect(await send('shared', { user: { id: 1 }, ip: '192.0.2.1' })).toBe('ok');
  await expect(send('shared', { user: { id: 2 }, ip: '192.0.2.2' })).rejects.toMatchObject(REFUSED);
  for (const tenant of ['a', 'b']) expect(await send({ cmd: 'tenant' }, { tenant })).toBe('ok');
  await expect(send({ cmd: 'tenant' }, { tenant: 'a' })).rejects.toMatchObject(REFUSED);
  await expect(send('ip', { ip: '192.0.2.1' })).rejects.toMatchObject({ message: 'Internal server error' });
});
