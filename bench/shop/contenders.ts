import { deepStrictEqual } from 'node:assert';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DataSource } from 'typeorm';
import { scratchDatabase } from '../../scripts/servers/scratch-database.js';
import { startShop } from '../../scripts/shop-process.js';
import type { Contender, Sample } from '../row.js';
import type { Stage } from '../stage.js';
import { Customers, CUSTOMERS } from './customers.js';

const SKU = 'kettle';
const WARM_UP_MS = 20_000;
const OURS = 'dist/examples/shop/src/main.js';
const PEERS = 'dist/bench/shop/peers/main.js';
const ENTITIES = 'dist/examples/shop/src/*/*.entity.js';
const [PLACED, SOLD_OUT] = ['201', '409 INSUFFICIENT_STOCK'];

const ADD_PRODUCT = "INSERT INTO products (sku, name, price, stock) VALUES ($1, 'Kettle', 199, $2)";
const ADD_CUSTOMERS = `INSERT INTO users (name, "creditLimit") SELECT 'Customer ' || n, 1000000 FROM generate_series(1, $1) n`;
const READ_BOOKS =
  'SELECT COUNT(*)::int AS orders, COUNT(DISTINCT number)::int AS numbers, ' +
  '$1::int - (SELECT stock FROM products) AS taken FROM orders';

export interface Sale {
  readonly stock: number;
  /** Whether the stock runs out before the timing starts. */
  readonly soldOut: boolean;
}

/** The start-up checks' advice on Redis's settings would break up the table. */
function showUnlessAdvice(line: string): void {
  if (!line.includes('Redis check')) console.error(line);
}

/** A database of its own, with the customers and one product. */
async function stockedDatabase(stage: Stage, stock: number): Promise<{ url: string; sql: DataSource }> {
  const database = await scratchDatabase(process.env.DATABASE_URL!);
  stage.onClose(() => database.stop());
  const { url } = database;
  const entities = [join(__dirname, ENTITIES)];
  const sql = await new DataSource({ type: 'postgres', url, entities, synchronize: true }).initialize();
  stage.onClose(() => sql.destroy());
  await sql.query(ADD_PRODUCT, [SKU, stock]);
  await sql.query(ADD_CUSTOMERS, [CUSTOMERS]);
  return { url, sql };
}

async function contender(
  stage: Stage,
  { stock, soldOut }: Sale,
  [name, main, env]: [string, string, NodeJS.ProcessEnv],
): Promise<Contender> {
  const { url, sql } = await stockedDatabase(stage, stock);
  const settings = {
    ...env,
    PORT: '0',
    REDIS_URL: stage.redisUrl,
    REDIS_PREFIX: `${stage.prefix}-${randomBytes(2).toString('hex')}`,
    DATABASE_URL: url,
  };
  const shop = await startShop(settings, showUnlessAdvice, join(__dirname, main));
  stage.onClose(() => shop.stop());
  const customers = new Customers(shop.url);
  await customers.signIn();
  let placed = 0;
  do placed += (await customers.order(SKU, stage.callers, WARM_UP_MS)).answers[PLACED] ?? 0;
  while (soldOut && placed < stock);

  async function measure(): Promise<Sample> {
    const { millis, p50, p99, answers } = await customers.order(SKU, stage.callers, stage.roundMs);
    const expected = soldOut ? SOLD_OUT : PLACED;
    deepStrictEqual(Object.keys(answers), [expected], `${name} answered ${JSON.stringify(answers)}`);
    placed += answers[PLACED] ?? 0;
    deepStrictEqual(await sql.query(READ_BOOKS, [stock]), [
      { orders: placed, numbers: placed, taken: placed },
    ]);
    return { value: (answers[expected]! * 1000) / millis, p50, p99 };
  }
  return { name, measure };
}

export async function shops(stage: Stage, sale: Sale): Promise<{ ours: Contender; peers: Contender[] }> {
  await promisify(execFile)('npx', ['tsc', '-p', join(__dirname, 'tsconfig.build.json')]);
  const [ours, ...peers] = await Promise.all([
    contender(stage, sale, ['toolkit', OURS, {}]),
    contender(stage, sale, ['the peers and plain SQL', PEERS, {}]),
    contender(stage, sale, ['the peers and plain SQL, auto-pipelined', PEERS, { AUTO_PIPELINING: 'true' }]),
  ]);
  return { ours, peers };
}
