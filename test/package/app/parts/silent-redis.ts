import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { NestFactory } from '@nestjs/core';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { prefix, redisUrl, type Part } from '../part.js';

/**
 * Starts a worker with no HTTP server, and closes it while Redis owes it an answer.
 * With ioredis 5, a timer could then keep the process alive.
 */
export const part: Part = {
  async check() {
    const proxy = createServer().listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    const nextSocket = async () =>
      ((await once(proxy, 'connection'))[0] as Socket).on('error', () => undefined);

    const url = new URL(redisUrl);
    const upstream = connect(Number(url.port || 6379), url.hostname);
    const first = nextSocket().then((socket) => socket.pipe(upstream).pipe(socket));
    url.host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const toolkit = RedisToolkitModule.forRoot({ prefix, redis: url.href, timeout: '1m', skipChecks: true });
    const worker = await NestFactory.createApplicationContext(toolkit, {
      logger: false,
      abortOnError: false,
    });

    (await first).destroy();
    upstream.destroy();
    await once(await nextSocket(), 'data');
    await worker.close();
    proxy.close();
  },
};
