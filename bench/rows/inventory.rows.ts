import { setTimeout as sleep } from 'node:timers/promises';
import {
  RedisInventories,
  type Durability,
  type Inventory,
  type OrderLine,
  type StockReceipt,
  type StockRefusal,
} from 'nestjs-redis-toolkit';
import { DataSource, type EntityManager } from 'typeorm';
import { expectEqual, forEachOf, pagesOf, sumOf, upTo } from '../inputs.js';
import { medianMillis } from '../median.js';
import type { Contender, Row } from '../row.js';
import type { Use } from '../settings.js';
import type { Stage } from '../stage.js';
import { scriptedStock, sqlStock, type Stock } from './inventory.peers.js';

const UNITS = 1e9;
const PRICE = '199.00';
const OTHER_WORK_MS = 2;

interface Work {
  /** Default `deduct`. */
  readonly action?: keyof typeof ACTIONS;
  readonly skus?: number;
  /** SKUs in one call. */
  readonly lines?: number;
  readonly soldOut?: boolean;
  readonly withId?: boolean;
  /** Where the deduction comes among a transaction's other work. Plain SQL locks the row from there to COMMIT. */
  readonly inTransaction?: 'first' | 'last';
  readonly targets?: Partial<Record<Durability, number>>;
}

/** For each action but `deduct`: the units that it takes, and a call that tells whether it worked. */
const ACTIONS = {
  read: [0, async (stock, skus) => (await stock.read(skus)).every((units) => Number(units) === UNITS)],
  adjust: [-1, (stock, [sku]) => stock.add(sku!)],
  confirm: [1, async (stock, [sku], id) => (await stock.reserve(sku!, id)) && stock.confirm(sku!, id)],
  release: [0, async (stock, [sku], id) => (await stock.reserve(sku!, id)) && stock.release(sku!, id)],
  refund: [0, async (stock, [sku], id) => (await stock.sell(sku!, id)) && stock.refund(sku!, id)],
  update: [0, (stock, [sku]) => stock.reprice(sku!, PRICE)],
  create: [0, (stock, _, id) => stock.create(id)],
} satisfies Record<string, [number, (stock: Stock, skus: string[], id: string) => Promise<boolean>]>;

function toolkitStock(inventory: Inventory, { withId, soldOut }: Work): Stock<StockReceipt | StockRefusal> {
  const lineOf = (sku: string): OrderLine => ({ sku, quantity: 1 });
  const method = soldOut ? 'tryDeduct' : 'deduct';
  return {
    deduct: (skus, serial, tx) =>
      inventory[method](skus.map(lineOf), { id: withId ? `order-${serial}` : undefined, tx }),
    wasSold: (result) => result.ok && !result.replayed && result.lines[0]!.price === PRICE,
    read: async (skus) =>
      (skus.length > 1 ? await inventory.getMany(skus) : [await inventory.get(skus[0]!)]).map(
        (item) => item!.stock,
      ),
    add: async (sku) => !(await inventory.adjust(sku, 1)).replayed,
    reserve: async (sku, id) => !(await inventory.reserve([lineOf(sku)], { id })).replayed,
    confirm: async (_, id) => !(await inventory.confirm(id)).replayed,
    release: async (_, id) => (await inventory.release(id)).released,
    sell: async (sku, id) => !(await inventory.deduct([lineOf(sku)], { id })).replayed,
    refund: async (_, id) => (await inventory.refund(id)).lines.length === 1,
    reprice: async (sku, price) => !(await inventory.update(sku, { price })).replayed,
    create: (sku) => inventory.create(sku, { stock: 0, price: PRICE }),
  };
}

function row(durability: Durability, name: string, work: Work): Row {
  const { action, skus: count = 1, lines = 1, soldOut = false } = work;
  const isDurable = durability === 'store';
  const uses: Use[] = ['redis', 'keys'];
  if (isDurable) uses.push('sql');
  if (count > 1) uses.push('ids');
  return {
    name: `inventory, ${isDurable ? 'durable' : "durability 'redis'"}, ${name}`,
    target: work.targets?.[durability],
    uses,
    async setUp(stage: Stage) {
      const app = await stage.app({ sql: isDurable });
      const sql = isDurable ? app.get(DataSource) : undefined;
      const inventory = app.get(RedisInventories).define('bench', { durability });
      const [skus, units] = [upTo(count).map((at) => stage.inputs.key(`sku-${at}`)), soldOut ? 0 : UNITS];
      await forEachOf(count, (at) => inventory.create(skus[at]!, { stock: units, price: PRICE }));
      const orders = pagesOf(skus, lines);
      const pick = stage.inputs.picker(orders.length);
      const [taken, act] = action ? ACTIONS[action] : [soldOut ? 0 : lines];

      function contender<Result>(label: string, stock: Stock<Result>, table?: string): Contender {
        const verify = async (calls: number): Promise<void> => {
          const stored = await (table && sql?.query<{ stock: string }[]>(`SELECT stock FROM ${table}`));
          const left = stored ? stored.map((item) => item.stock) : await stock.read(skus);
          expectEqual(`The stock of ${label}`, sumOf(left), units * count - calls * taken);
        };
        if (act) {
          return stage.loop(label, (serial) => act(stock, orders[pick(serial)]!, `order-${serial}`), {
            check: Boolean,
            verify,
          });
        }
        const deduct = (serial: number, tx?: EntityManager): Promise<Result> =>
          stock.deduct(orders[pick(serial)]!, serial, tx);
        const withOtherWork = (serial: number): Promise<Result> =>
          sql!.transaction(async (tx) => {
            if (work.inTransaction === 'last') await sleep(OTHER_WORK_MS);
            const result = await deduct(serial, tx);
            if (work.inTransaction === 'first') await sleep(OTHER_WORK_MS);
            return result;
          });
        return stage.loop(label, work.inTransaction ? withOtherWork : deduct, {
          check: (result) => stock.wasSold(result) !== soldOut,
          verify,
        });
      }

      const ours = contender('toolkit', toolkitStock(inventory, work), 'redis_toolkit_stock_items');
      if (!sql) {
        const peers = stage.peers(
          action ? 'bare commands and scripts' : 'HGET + HINCRBY script',
          (label, redis, prefix) => {
            // The keys of one call must share a Cluster slot.
            const slotted = count > 1 && lines === 1 ? prefix : `{${prefix}}`;
            return contender(label, scriptedStock(redis, slotted, { skus, units, lines }));
          },
        );
        return { ours, peers };
      }
      const stock = await sqlStock(stage, sql, { skus, units, lines });
      const peer = contender(action ? 'plain SQL' : 'conditional UPDATE', stock, 'products');
      // The time of a lone UPDATE that commits bounds how fast one row can change.
      let price = 0;
      const measure: Contender['measure'] = async () => ({
        ...(await peer.measure()),
        extras: { 'commit ms': await medianMillis(() => stock.reprice(skus[0]!, String(price++)), 21) },
      });
      return { ours, peers: [work.targets ? { name: peer.name, measure } : peer] };
    },
  };
}

const WORK: Record<string, Work> = {
  'one SKU': { targets: { redis: 4, store: 10 } },
  'one SKU, with id': { withId: true, targets: { redis: 2 } },
  '1,000 SKUs': { skus: 1000 },
  '100-line orders': { skus: 1000, lines: 100 },
  'sold out': { soldOut: true },
  'sold out, with id': { soldOut: true, withId: true },
  get: { action: 'read', skus: 1000 },
  'getMany of 50': { action: 'read', skus: 1000, lines: 50 },
  'reserve and confirm': { action: 'confirm' },
  'reserve and release': { action: 'release' },
  'deduct and refund': { action: 'refund' },
  adjust: { action: 'adjust' },
};

export const rows: Row[] = [
  ...(['redis', 'store'] as const).flatMap((durability) =>
    Object.entries(WORK).map(([name, work]) => row(durability, name, work)),
  ),
  row('store', 'update', { action: 'update', skus: 1000 }),
  row('store', 'create', { action: 'create' }),
  row('store', 'in transactions', { inTransaction: 'first', targets: { store: 4 } }),
  row('store', 'in transactions, as their last step', { inTransaction: 'last' }),
  row('store', 'in transactions, with id', { inTransaction: 'first', withId: true }),
];
