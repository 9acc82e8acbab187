// Stock as an app would keep it without the toolkit: in Redis with a script for each call, or in plain SQL.
import type { Redis } from 'ioredis';
import type { DataSource, EntityManager } from 'typeorm';
import { peerScript } from '../peer-script.js';
import type { Stage } from '../stage.js';

const RESERVATION_MS = 900_000;

/** Every change is of one unit of each SKU. A boolean tells whether it took effect. */
export interface Stock<Deducted = unknown> {
  deduct(skus: string[], serial: number, tx?: EntityManager): Promise<Deducted>;
  wasSold(result: Deducted): boolean;
  read(skus: string[]): Promise<unknown[]>;
  add(sku: string): Promise<boolean>;
  reserve(sku: string, id: string): Promise<boolean>;
  confirm(sku: string, id: string): Promise<boolean>;
  release(sku: string, id: string): Promise<boolean>;
  /** A deduction that can be refunded. */
  sell(sku: string, id: string): Promise<boolean>;
  refund(sku: string, id: string): Promise<boolean>;
  reprice(sku: string, price: string): Promise<boolean>;
  create(sku: string): Promise<boolean>;
}

interface Shelf {
  readonly skus: string[];
  /** What each SKU starts with. */
  readonly units: number;
  /** SKUs in one order. */
  readonly lines: number;
}

const DEDUCT = `
local stock = tonumber(redis.call('HGET', KEYS[1], 'stock'))
if stock < tonumber(ARGV[1]) then return -1 end
return redis.call('HINCRBY', KEYS[1], 'stock', -ARGV[1])`;

const DEDUCT_ALL = `
for _, key in ipairs(KEYS) do
  if tonumber(redis.call('HGET', key, 'stock')) < tonumber(ARGV[1]) then return -1 end
end
for _, key in ipairs(KEYS) do redis.call('HINCRBY', key, 'stock', -ARGV[1]) end
return 0`;

const OPEN = `
if tonumber(redis.call('HGET', KEYS[1], 'stock')) < 1 then return 0 end
if redis.call('ZADD', KEYS[2], 'NX', ARGV[2], ARGV[1]) == 0 then return 0 end
redis.call('HINCRBY', KEYS[1], 'stock', -1)
return 1`;

const GIVE_BACK = `
if redis.call('ZREM', KEYS[2], ARGV[1]) == 0 then return 0 end
redis.call('HINCRBY', KEYS[1], 'stock', 1)
return 1`;

export function scriptedStock(redis: Redis, prefix: string, { skus, units, lines }: Shelf): Stock<number> {
  const keyOf = (sku: string): string => `${prefix}:${sku}`;
  for (const sku of skus) void redis.hset(keyOf(sku), 'stock', units);
  const deduct = peerScript(redis, 'deduct', lines, lines > 1 ? DEDUCT_ALL : DEDUCT);
  const [open, giveBack] = [peerScript(redis, 'open', 2, OPEN), peerScript(redis, 'giveBack', 2, GIVE_BACK)];
  const orders = keyOf('orders');
  const reserve: Stock['reserve'] = async (sku, id) =>
    (await open(keyOf(sku), orders, id, Date.now() + RESERVATION_MS)) === 1;
  const release: Stock['release'] = async (sku, id) => (await giveBack(keyOf(sku), orders, id)) === 1;
  return {
    deduct: (order) => deduct(...order.map(keyOf), 1),
    wasSold: (left) => left >= 0,
    read: (some) => Promise.all(some.map((sku) => redis.hget(keyOf(sku), 'stock'))),
    add: async (sku) => (await redis.hincrby(keyOf(sku), 'stock', 1)) > 0,
    reserve,
    confirm: async (_, id) => (await redis.zrem(orders, id)) === 1,
    release,
    sell: reserve,
    refund: release,
    reprice: async (sku, price) => (await redis.hset(keyOf(sku), 'price', price)) >= 0,
    create: async (sku) => (await redis.hsetnx(keyOf(sku), 'stock', 0)) === 1,
  };
}

export async function sqlStock(
  stage: Stage,
  sql: DataSource,
  { skus, units, lines }: Shelf,
): Promise<Stock<boolean>> {
  await sql.query(
    'CREATE TABLE products (sku varchar(255) PRIMARY KEY, stock bigint NOT NULL, price varchar(64))',
  );
  await sql.query(
    'CREATE TABLE orders (id varchar(64) PRIMARY KEY, sku varchar(255), state varchar(16), due bigint)',
  );
  await sql.query(
    stage.sql(`INSERT INTO products (sku, stock) VALUES ${skus.map(() => `(?, ${units})`).join()}`),
    skus,
  );

  type Change = (parameters: unknown[], manager?: EntityManager) => Promise<boolean>;
  const update = (statement: string, rows = 1): Change => {
    const text = stage.sql(`UPDATE ${statement}`);
    return async (parameters, manager = sql.manager) => {
      const result = await manager.query<[unknown, number] | { affectedRows: number }>(text, parameters);
      return (Array.isArray(result) ? result[1] : result.affectedRows) === rows;
    };
  };
  const inOrder = `sku IN (${Array(lines).fill('?').join()})`;
  const take = update(`products SET stock = stock - 1 WHERE ${inOrder} AND stock >= 1`, lines);
  const add = update('products SET stock = stock + 1 WHERE sku = ?');
  const reprice = update('products SET price = ? WHERE sku = ?');
  const close = update("orders SET state = ? WHERE id = ? AND state = 'open'");
  const select = stage.sql(`SELECT sku, stock, price FROM products WHERE ${inOrder}`);
  const addOrder = stage.sql("INSERT INTO orders VALUES (?, ?, 'open', ?)");
  const addProduct = stage.sql('INSERT INTO products (sku, stock) VALUES (?, 0)');

  // Locking the rows in one order keeps large orders from deadlocking.
  const takeAll = (order: string[]): Promise<boolean> =>
    sql.transaction(async (tx) => {
      const found = await tx.query<{ stock: string }[]>(`${select} ORDER BY sku FOR UPDATE`, order);
      return found.every(({ stock }) => Number(stock) >= 1) && take(order, tx);
    });
  // The hot row comes last, so that it is locked for the shortest time.
  const reserve: Stock['reserve'] = (sku, id) =>
    sql.transaction(async (tx) => {
      await tx.query(addOrder, [id, sku, Date.now() + RESERVATION_MS]);
      return take([sku], tx);
    });
  const release: Stock['release'] = (sku, id) =>
    sql.transaction(async (tx) => (await close(['returned', id], tx)) && add([sku], tx));
  return {
    deduct: (order, _, tx) => (lines > 1 ? takeAll(order) : take(order, tx)),
    wasSold: (sold) => sold,
    read: async (some) => (await sql.query<{ stock: string }[]>(select, some)).map(({ stock }) => stock),
    add: (sku) => add([sku]),
    reserve,
    confirm: (_, id) => close(['confirmed', id]),
    release,
    sell: reserve,
    refund: release,
    reprice: (sku, price) => reprice([price, sku]),
    create: (sku) => sql.query(addProduct, [sku]).then(() => true),
  };
}
