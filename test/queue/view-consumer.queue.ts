import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { connect } from 'amqplib';
import { RedisCounters } from 'nestjs-redis-toolkit';
import { lastValueFrom } from 'rxjs';
import { startRabbitMq } from '../../scripts/servers/rabbitmq.js';
import type { Server } from '../../scripts/servers/server-process.js';
import { createApp, newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { newDatabase, privateRedis } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';

const ARTICLES = times(50, (id) => id);

let brokerUrl: string;
let privateBroker: Server | undefined;
beforeAll(async () => {
  brokerUrl = process.env.AMQP_URL || (privateBroker = await startRabbitMq()).url;
}, 300_000);
afterAll(() => privateBroker?.stop());

async function setUp() {
  const [redis, database, queue] = [await privateRedis(), await newDatabase(), newPrefix()];
  const sql = await faultProxy(database);
  const views = (await createApp({ database })).get(RedisCounters).define('article-views');

  const connection = await connect(brokerUrl);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(queue, { durable: true });
  onCleanup(() => channel.deleteQueue(queue).finally(() => connection.close()));

  const send = (data: object) =>
    channel.sendToQueue(queue, Buffer.from(JSON.stringify({ pattern: 'article.viewed', data })));

  /** The example, as a process of its own. */
  function startConsumer() {
    const env = { AMQP_URL: brokerUrl, QUEUE: queue, REDIS_URL: redis.url, DATABASE_URL: sql.url };
    const child = spawn(process.execPath, ['--require', 'tsx/cjs', 'examples/view-consumer/src/main.ts'], {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const exited = once(child, 'exit');
    const consumer = { log: '', stop: (signal: NodeJS.Signals) => (child.kill(signal), exited) };
    for (const output of [child.stdout, child.stderr]) output.on('data', (chunk) => (consumer.log += chunk));
    onCleanup(() => consumer.stop('SIGKILL'));
    return consumer;
  }

  /** Runs consumers until the queue is empty with none attached, which shows that all was acknowledged. */
  async function drain(consumers: ReturnType<typeof startConsumer>[]) {
    const state = () => channel.checkQueue(queue);
    for (let round = 1; ; round++) {
      // An empty queue may only mean that its messages are in flight, so wait for one at its end to be counted.
      send({ articleId: 'end', eventId: `end-${round}` });
      await eventually(async () => (await views.get('end')) === round, 120_000);
      await Promise.all(consumers.map((consumer) => consumer.stop('SIGTERM')));
      await eventually(async () => (await state()).consumerCount === 0);
      if ((await state()).messageCount === 0) return;
      consumers = [startConsumer()];
    }
  }

  const total = async () => (await views.getMany(ARTICLES)).reduce((sum, one) => sum + one, 0);
  return { redis, sql, queue, channel, send, views, total, startConsumer, drain };
}

it('counts what a Nest client emits, rejects malformed events, and outlasts a SQL outage', async () => {
  const { sql, queue, total, startConsumer, drain } = await setUp();
  const client = ClientProxyFactory.create({
    transport: Transport.RMQ,
    options: { urls: [brokerUrl], queue },
  });
  onCleanup(() => client.close());
  const emit = (event: object) => lastValueFrom(client.emit('article.viewed', event));
  const consumer = startConsumer();

  await emit({ articleId: 1 });
  for (const eventId of ['a', 'a', 'b']) await emit({ articleId: 1, eventId });
  await eventually(() => expect(consumer.log).toMatch(/Rejected an event.*eventId must be/), 60_000);
  await eventually(async () => (await total()) === 2);

  sql.refuse();
  await emit({ articleId: 1, eventId: 'c' });
  await eventually(() => consumer.log.includes('Requeued an event'));
  sql.restore();
  await eventually(async () => (await total()) === 3);
  await drain([consumer]);
  expect(await total()).toBe(3);
}, 120_000);

it('counts exactly 100,000 events, with 20% sent twice, consumers killed and Redis down for a while', async () => {
  const { redis, channel, send, views, total, startConsumer, drain } = await setUp();
  const publish = (at: number) => send({ articleId: at % ARTICLES.length, eventId: `event-${at}` });
  for (let at = 0; at < 100_000; at++) {
    publish(at);
    // Some duplicates share a commit with their original, and some come much later.
    if (at % 5 === 0) publish(at % 2 === 0 ? at : at >> 1);
    if (at % 5000 === 0) await channel.waitForConfirms();
  }
  await channel.waitForConfirms();

  const consumers = times(2, startConsumer);
  for (let round = 1; round <= 6; round++) {
    await eventually(async () => (await total()) >= round * 12_000, 120_000);
    await consumers.shift()!.stop('SIGKILL');
    consumers.push(startConsumer());
    if (round === 1) await redis.kill();
    if (round === 5) await redis.restart();
  }
  await drain(consumers);
  expect(await views.getMany(ARTICLES)).toEqual(ARTICLES.map(() => 2000));
}, 300_000);
