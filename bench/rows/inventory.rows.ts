import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource, type EntityManager } from 'typeorm';
import { RedisInventories, type Durability, type Inventory } from 'nestjs-redis-toolkit';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';

const UNITS = 1e9;
const OTHER_WORK_MS = 2;

const DEDUCT = `
local stock = tonumber(redis.call('HGET', KEYS[1], 'stock'))
if stock < tonumber(ARGV[1]) then return -1 end
return redis.call('HINCRBY', KEYS[1], 'stock', -ARGV[1])`;

interface Load {
  readonly skus?: number;
  readonly withId?: boolean;
  readonly inTransaction?: boolean;
}

const skusOf = ({ skus = 1 }: Load): string[] => Array.from({ length: skus }, (_, at) => `sku-${at}`);

function expectLeft(stocks: unknown[], calls: number): void {
  const taken = stocks.reduce((sum: number, stock) => sum + UNITS - Number(stock), 0);
  if (taken !== calls) throw new Error(`${calls} calls took ${taken} units`);
}

async function withOtherWork<Result>(
  dataSource: DataSource,
  first: (tx: EntityManager) => Promise<Result>,
): Promise<Result> {
  return dataSource.transaction(async (tx) => {
    const result = await first(tx);
    await sleep(OTHER_WORK_MS);
    return result;
  });
}

async function toolkit(stage: Stage, durability: Durability, load: Load): Promise<[Contender, DataSource?]> {
  const app = await stage.app({ sql: durability === 'store' });
  const dataSource = durability === 'store' ? app.get(DataSource) : undefined;
  const stock: Inventory = app.get(RedisInventories).define('bench', { durability });
  const skus = skusOf(load);
  await Promise.all(skus.map((sku) => stock.create(sku, { stock: UNITS, price: '199.00' })));
  const deduct = (serial: number, tx?: EntityManager): ReturnType<Inventory['deduct']> =>
    stock.deduct([{ sku: skus[serial % skus.length]!, quantity: 1 }], {
      id: load.withId ? `order-${serial}` : undefined,
      tx,
    });
  const stocks = async (): Promise<unknown[]> => {
    const rows = dataSource?.query<{ stock: string }[]>('SELECT stock FROM redis_toolkit_stock_items');
    return (await (rows ?? stock.getMany(skus))).map((item) => item!.stock);
  };
  const ours = stage.loop(
    'toolkit',
    load.inTransaction ? (serial) => withOtherWork(dataSource!, (tx) => deduct(serial, tx)) : deduct,
    {
      check: ({ replayed, lines }) => !replayed && lines[0]!.price === '199.00',
      verify: async (calls) => expectLeft(await stocks(), calls),
    },
  );
  return [ours, dataSource];
}

function redisRow(name: string, target: number | undefined, load: Load): Row {
  return {
    name: `inventory, durability 'redis', ${name}`,
    target,
    async setUp(stage) {
      const [ours] = await toolkit(stage, 'redis', load);
      const peers = stage.peers('HGET + HINCRBY script', (peer, redis, prefix) => {
        const keys = skusOf(load).map((sku) => `${prefix}:${sku}`);
        for (const key of keys) void redis.hset(key, 'stock', UNITS);
        redis.defineCommand('deduct', { numberOfKeys: 1, lua: DEDUCT });
        const client = redis as typeof redis & { deduct(key: string, quantity: number): Promise<number> };
        return stage.loop(peer, (serial) => client.deduct(keys[serial % keys.length]!, 1), {
          check: (left) => left >= 0,
          verify: async (calls) =>
            expectLeft(await Promise.all(keys.map((key) => redis.hget(key, 'stock'))), calls),
        });
      });
      return { ours, peers };
    },
  };
}

/** The median time of a lone UPDATE that commits, which bounds how fast one row can change. */
async function commitLatency(dataSource: DataSource): Promise<number> {
  const samples: number[] = [];
  while (samples.length < 21) {
    const start = performance.now();
    await dataSource.query("UPDATE products SET stock = stock WHERE sku = 'sku-0'");
    samples.push(performance.now() - start);
  }
  return samples.sort((a, b) => a - b)[10]!;
}

function durableRow(name: string, target: number | undefined, load: Load): Row {
  return {
    name: `inventory, durable, ${name}`,
    target,
    async setUp(stage) {
      const [ours, dataSource] = (await toolkit(stage, 'store', load)) as [Contender, DataSource];
      const skus = skusOf(load);
      await dataSource.query('CREATE TABLE products (sku text PRIMARY KEY, stock bigint NOT NULL)');
      await dataSource.query('INSERT INTO products SELECT unnest($1::text[]), $2', [skus, UNITS]);
      const update = (serial: number, manager = dataSource.manager): Promise<[unknown[], number]> =>
        manager.query('UPDATE products SET stock = stock - $1 WHERE sku = $2 AND stock >= $1', [
          1,
          skus[serial % skus.length],
        ]);
      const peer = stage.loop(
        'conditional UPDATE',
        load.inTransaction ? (serial) => withOtherWork(dataSource, (tx) => update(serial, tx)) : update,
        {
          check: ([, affected]) => affected === 1,
          async verify(calls) {
            const rows = await dataSource.query<{ stock: string }[]>('SELECT stock FROM products');
            expectLeft(
              rows.map(({ stock }) => stock),
              calls,
            );
          },
        },
      );
      const measure: Contender['measure'] = async () => ({
        ...(await peer.measure()),
        extras: { 'commit ms': await commitLatency(dataSource) },
      });
      return { ours, peers: [{ name: peer.name, measure }] };
    },
  };
}

export const rows: Row[] = [
  redisRow('one SKU', 4, {}),
  redisRow('one SKU, with id', 2, { withId: true }),
  redisRow('1,000 SKUs', undefined, { skus: 1000 }),
  durableRow('one SKU', 10, {}),
  durableRow('one SKU, with id', undefined, { withId: true }),
  durableRow('1,000 SKUs', undefined, { skus: 1000 }),
  durableRow('in transactions', 4, { inTransaction: true }),
  durableRow('in transactions, with id', undefined, { inTransaction: true, withId: true }),
];
