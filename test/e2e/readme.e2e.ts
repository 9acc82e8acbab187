import { readFileSync } from 'node:fs';
import { NestFactory } from '@nestjs/core';
import { transformSync } from '@swc/core';
import request from 'supertest';
import { newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { newDatabase } from '../support/servers.js';

it("runs the README's example", async () => {
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync('README.md', 'utf8'))!;
  const { code } = transformSync(example!, {
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true },
    },
    module: { type: 'commonjs' },
  });
  const env = { ...process.env, REDIS_PREFIX: newPrefix(), DATABASE_URL: await newDatabase() };
  const exported: { AppModule? } = {};
  new Function('require', 'exports', 'process', code)(require, exported, { env });

  const app = await NestFactory.create(exported.AppModule, { logger: false, abortOnError: false });
  onCleanup(() => app.close());
  await app.listen(0, '127.0.0.1');
  const order = async () => request(await app.getUrl()).post('/orders/kettle');

  expect((await order()).body.number).toMatch(/^ORD\d{8}00001$/);
  expect((await order()).headers['x-ratelimit-remaining']).toBe('98');
  expect((await order()).status).toBe(409);
});
