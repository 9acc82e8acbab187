import { setTimeout as sleep } from 'node:timers/promises';
import type { DataSource } from 'typeorm';
import { now, type openHistory } from './history.js';
import { SERIAL_MODES, type Kit, type Order } from './kit.js';
import type { Random } from './random.js';
import { CACHED_ROWS, LOCK_KEYS } from './tables.js';

/** A new SKU goes on sale each second and sells out, so that every fault meets some last units. */
export const scarceSku = (second: number) => `scarce-${second}`;
export const SCARCE_STOCK = 12;
/** It never sells out, so a unit that is stranded shows. */
export const AMPLE_SKU = 'ample';
export const AMPLE_STOCK = 1_000_000;

export interface Setting {
  kit: Kit;
  sql: DataSource;
  history: ReturnType<typeof openHistory>;
  random: Random;
  process: number;
  /** When the run began. */
  origin: number;
  /** How many scarce SKUs there are. */
  skus: number;
}

/** One caller: it takes a step, pauses, and takes the next. A step is true if the kit served it in full. */
export interface Caller {
  name: string;
  pauseMs: number;
  step(): Promise<boolean | undefined>;
}

class ChangeOfMind extends Error {}

export function callers({ kit, sql, history: { record }, random, process, origin, skus }: Setting): Caller[] {
  // Ids move on with time, so that a count lost in a fault cannot make up for one doubled in another.
  const slice = (ms: number) => Math.floor((now() - origin) / ms);
  const served = async (...call: Parameters<typeof record>) => (await record(...call)).ok;
  let orders = 0;

  function newOrder(): Order {
    const second = Math.max(0, Math.min(slice(1000), skus - 1) - random.pick([0, 0, 0, 1, 2, 3]));
    const sku = random.below(4) === 0 ? AMPLE_SKU : scarceSku(second);
    return { id: `${process}-${++orders}`, sku, quantity: 1 + random.below(2) };
  }

  const steps = {
    async serial() {
      const taken = SERIAL_MODES.map((mode) =>
        served('serial', mode, () => Promise.all([1, 2, 3, 4].map(() => kit.nextNumber(mode)))),
      );
      return (await Promise.all(taken)).every(Boolean);
    },

    invoice: () =>
      served('invoice', null, () =>
        sql.transaction(async (tx) => {
          const number = await kit.nextInvoice(tx);
          await tx.query(`INSERT INTO invoices VALUES (${number})`);
          return number;
        }),
      ),

    deposit() {
      const key = random.pick(LOCK_KEYS);
      const holdMs = random.below(10) === 0 ? 250 : 15;
      return served('deposit', key, () =>
        kit.underLock(key, async (tx) => {
          const [{ balance }] = await tx.query(`SELECT balance FROM accounts WHERE id = '${key}'`);
          await sleep(holdMs);
          await tx.query(`UPDATE accounts SET balance = ${balance + 1} WHERE id = '${key}'`);
          await tx.query(`INSERT INTO deposits VALUES ('${key}', ${balance})`);
          return balance;
        }),
      );
    },

    async consume() {
      const key = String(slice(500));
      const { ok, value } = await record('consume', key, () => kit.consume(key));
      return ok && !value.degraded;
    },

    async increment() {
      const id = String(slice(250));
      return (await Promise.all([1, 2, 3].map(() => served('increment', id, () => kit.increment(id))))).every(
        Boolean,
      );
    },

    record() {
      // Few enough that most events are delivered again, often to another process.
      const id = String(slice(1000));
      const eventId = `${id}.${random.below(12)}`;
      return served('record', { id, eventId }, () => kit.record(id, eventId));
    },

    flush: () => served('flush', null, () => kit.flush()),

    read() {
      const id = random.pick(CACHED_ROWS);
      return served('read', id, () => kit.read(id));
    },

    write() {
      const [id, withTx] = [random.pick(CACHED_ROWS), random.below(2) === 0];
      const bump = async (tx) => {
        await tx.query(`UPDATE documents SET version = version + 1 WHERE id = ${id}`);
        return (await tx.query(`SELECT version FROM documents WHERE id = ${id}`))[0].version;
      };
      return served('write', { id, withTx }, () => kit.write(id, bump, withTx));
    },

    async deduct() {
      const order = newOrder();
      const attempt = () => served('deduct', order, () => kit.deduct(order));
      return (await attempt()) ?? attempt();
    },

    checkout() {
      const [order, rollsBack] = [newOrder(), random.below(6) === 0];
      const save = async (tx) => {
        await tx.query(`INSERT INTO orders VALUES ('${order.id}', '${order.sku}', ${order.quantity})`);
        if (rollsBack) throw new ChangeOfMind();
      };
      return served('checkout', order, () => kit.checkout(order, save));
    },

    async reserve() {
      const [order, ending] = [newOrder(), random.pick(['confirm', 'release', 'abandon'] as const)];
      const { ok, value } = await record('reserve', order, () => kit.reserve(order));
      return value && ending !== 'abandon' ? served(ending, order, () => kit[ending](order)) : ok;
    },
  };

  const pausesMs: Record<keyof typeof steps, number> = {
    ...{ serial: 30, invoice: 150, deposit: 20, consume: 20, increment: 30, record: 120, flush: 1500 },
    ...{ read: 10, write: 150, deduct: 100, checkout: 100, reserve: 200 },
  };
  return Object.entries(steps).map(([name, step]) => ({ name, step, pauseMs: pausesMs[name] }));
}
