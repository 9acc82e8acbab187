// Runs a flash sale against two shop processes, rolls Redis back halfway, and checks the result in SQL.
import { setTimeout as sleep } from 'node:timers/promises';
import { redisServer } from '../servers/index.js';
import { RedisServer } from '../servers/redis.js';
import type { Server } from '../servers/server-process.js';
import { emptyShop, startShop } from '../shop-process.js';
import { readFigures } from './figures.js';
import { BUYERS, Sale, UNITS } from './sale.js';
import { ShopClient } from './shop-client.js';

const SNAPSHOT_AT = UNITS / 10;
const CRASH_AT = UNITS / 2;
const DOWN_MS = 1500;

async function crash(redis: RedisServer, snapshot: Buffer): Promise<void> {
  await redis.kill();
  console.log(`>> Killed Redis at ${CRASH_AT} units sold.`);
  await sleep(DOWN_MS);
  await redis.restart(snapshot);
  console.log(`>> Restarted Redis from a snapshot taken at ${SNAPSHOT_AT} units sold.`);
}

async function sell(client: ShopClient, redis: Server): Promise<void> {
  const sale = new Sale(client);
  console.log(`Signing up ${BUYERS} buyers for ${UNITS} units.`);
  await sale.prepare();

  let snapshot: Promise<Buffer> | undefined;
  let crashed: Promise<void> | undefined;
  const show = (): void =>
    console.log(
      `${String(sale.served).padStart(7)} buyers served, ${sale.paid} paid, ${sale.rolledBack} rolled back, ${client.retries} retries`,
    );
  const progress = setInterval(show, 1000);
  try {
    await sale.run((units) => {
      if (!(redis instanceof RedisServer)) return;
      if (units === SNAPSHOT_AT) snapshot = redis.snapshot();
      if (units === CRASH_AT) crashed = snapshot!.then((old) => crash(redis, old));
    });
    await crashed;
    show();
  } finally {
    clearInterval(progress);
  }
}

async function runShops(env: NodeJS.ProcessEnv, redis: Server): Promise<void> {
  const shops: Server[] = [];
  // One after the other, because each lets TypeORM create the tables.
  for (const name of ['shop 1', 'shop 2']) {
    shops.push(
      await startShop({ ...env, PORT: '0' }, (line) =>
        console.log(`   ${name}: ${line.replace(/^\[Nest].*?[AP]M +/, '')}`),
      ),
    );
  }
  console.log(`Two shop processes are serving: ${shops.map(({ url }) => url).join(' and ')}`);
  const client = new ShopClient(shops.map(({ url }) => url));
  try {
    await sell(client, redis);
  } finally {
    client.close();
    // Shutting down flushes the counters to SQL.
    await Promise.all(shops.map((shop) => shop.stop()));
  }
}

async function main(): Promise<void> {
  const redis = await redisServer();
  if (!(redis instanceof RedisServer)) console.log('REDIS_URL is set, so this run does not kill Redis.');
  const settings = await emptyShop(redis);
  try {
    await runShops(settings.env, redis);
    const figures = await readFigures(settings.url);
    console.log('\nRead back from SQL:');
    for (const [label, figure] of Object.entries(figures))
      console.log(`  ${label.padEnd(32)}${String(figure).padStart(6)}`);
    const faults = figures['Units left'] + figures.Oversold + figures['Duplicate order numbers'];
    const right = figures['Units sold'] === UNITS && faults === 0;
    console.log(
      right ? `\nExactly ${UNITS} units sold, with no duplicate order number.` : '\nThe sale went wrong.',
    );
    process.exitCode = right ? 0 : 1;
  } finally {
    await settings.stop();
    await redis.stop();
  }
}

void main();
