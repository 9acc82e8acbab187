import { readFileSync } from 'node:fs';
import { NestFactory } from '@nestjs/core';
import { transformSync } from '@swc/core';
import { RedisSerials, SERIAL_STORE } from 'nestjs-redis-toolkit';
import request from 'supertest';
import { createApp, newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { newDatabase } from '../support/servers.js';
import { times } from '../support/wait.js';

/** The exports of a page's first example, run against a new database. */
async function exampleOf(page: string) {
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync(page, 'utf8'))!;
  const { code } = transformSync(example!, {
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true },
    },
    module: { type: 'commonjs' },
  });
  const env = { ...process.env, REDIS_PREFIX: newPrefix(), DATABASE_URL: await newDatabase() };
  const exported = Object.create(null);
  new Function('require', 'exports', 'process', code)(require, exported, { env });
  return exported;
}

it("runs the README's example", async () => {
  const { AppModule } = await exampleOf('README.md');
  const app = await NestFactory.create(AppModule, { logger: false, abortOnError: false });
  onCleanup(() => app.close());
  await app.listen(0, '127.0.0.1');
  const order = async () => request(await app.getUrl()).post('/orders/kettle');

  expect((await order()).body.number).toMatch(/^ORD\d{8}00001$/);
  expect((await order()).headers['x-ratelimit-remaining']).toBe('98');
  expect((await order()).status).toBe(409);
});

it('issues serials from the store that the docs show', async () => {
  const app = await createApp({ imports: [(await exampleOf('docs/stores.md')).SerialStoreModule] });
  const { pool } = app.get(SERIAL_STORE);
  pool.on('error', () => undefined);
  onCleanup(() => app.close().then(() => pool.end()));
  await pool.query(/\/\/ (CREATE TABLE.*)/.exec(readFileSync('docs/stores.md', 'utf8'))![1]);
  const serial = app.get(RedisSerials).define('order', { format: 'N{seq:3}' });

  const numbers = await Promise.all(times(300, () => serial.next()));
  expect(numbers.sort()).toEqual(times(300, (at) => `N${String(at + 1).padStart(3, '0')}`));
});
