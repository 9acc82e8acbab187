// The same six things as they are usually written by hand, on ioredis with its default settings.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DataSource, EntityManager } from 'typeorm';
import { clientOf, type Address } from '../../scripts/servers/topology.js';
import {
  CACHE_TTL_MS,
  FLUSH_EVERY_MS,
  LEASE_MS,
  LOCK_WAIT_MS,
  RATE_LIMIT,
  RATE_WINDOW_MS,
  RESERVATION_MS,
  type Kit,
  type Order,
} from './kit.js';
import { loadVersion } from './tables.js';

const UNLOCK = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`;
const COUNT = `local used = redis.call('INCR', KEYS[1])
  if used == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
  return used`;
const TAKE_COUNTS = `local counts = redis.call('HGETALL', KEYS[1]) redis.call('DEL', KEYS[1]) return counts`;
const DEDUCT = `local stock = redis.call('GET', KEYS[1])
  if not stock then return 'missing' end
  if stock + 0 < ARGV[1] + 0 then return 'refused' end
  redis.call('DECRBY', KEYS[1], ARGV[1])
  return 'taken'`;

export async function createRecipeTables(sql: DataSource) {
  await sql.query('CREATE TABLE counts (counter varchar(8), id varchar(16), amount integer)');
  await sql.query('CREATE TABLE skus (sku varchar(16) PRIMARY KEY, stock integer)');
}

export function recipesKit(sql: DataSource, address: Address): Kit {
  const redis = clientOf(address);
  redis.on('error', () => undefined);
  const reservations = new Map<string, NodeJS.Timeout>();
  let flusher: NodeJS.Timeout | undefined;

  async function flush() {
    for (const counter of ['views', 'events']) {
      const fields = (await redis.eval(TAKE_COUNTS, 1, counter)) as string[];
      const rows = fields.flatMap((id, at) => (at % 2 ? [] : `('${counter}', '${id}', ${fields[at + 1]})`));
      if (rows.length > 0) await sql.query(`INSERT INTO counts VALUES ${rows.join(', ')}`);
    }
  }

  async function stockOf(sku: string) {
    const sold = `SELECT COALESCE(SUM(quantity), 0) FROM orders WHERE sku = '${sku}'`;
    const [{ units }] = await sql.query(`SELECT stock - (${sold}) AS units FROM skus WHERE sku = '${sku}'`);
    return Number((await redis.set(`stock:${sku}`, units, 'NX', 'GET')) ?? units);
  }

  async function take(order: Order) {
    const outcome = await redis.eval(DEDUCT, 1, `stock:${order.sku}`, order.quantity);
    if (outcome !== 'missing') return outcome === 'taken';
    await stockOf(order.sku);
    return take(order);
  }

  const giveBack = ({ sku, quantity }: Order) => redis.incrby(`stock:${sku}`, quantity);
  const sell = ({ id, sku, quantity }: Order, tx = sql.manager) =>
    tx.query(`INSERT INTO orders VALUES ('${id}', '${sku}', ${quantity})`);

  async function checkout(order: Order, save: (tx: EntityManager) => Promise<void>) {
    if (!(await take(order))) return false;
    try {
      await sql.transaction(save);
    } catch (error) {
      await giveBack(order);
      throw error;
    }
    return true;
  }

  function endReservation({ id }: Order) {
    clearTimeout(reservations.get(id));
    return reservations.delete(id);
  }

  async function release(order: Order) {
    if (endReservation(order)) await giveBack(order);
  }

  return {
    nextNumber: async (mode) => String(await redis.incr(`serial:${mode}`)),
    nextInvoice: () => redis.incr('serial:invoice'),

    async underLock(key, work) {
      const [token, limit] = [randomUUID(), performance.now() + LOCK_WAIT_MS];
      while (!(await redis.set(`lock:${key}`, token, 'PX', LEASE_MS, 'NX'))) {
        if (performance.now() > limit) throw Object.assign(new Error('busy'), { code: 'LOCK_BUSY' });
        await sleep(10);
      }
      return sql.transaction(work).finally(() => redis.eval(UNLOCK, 1, `lock:${key}`, token));
    },

    async consume(key) {
      const used = (await redis.eval(COUNT, 1, `limit:${key}`, RATE_WINDOW_MS)) as number;
      return { allowed: used <= RATE_LIMIT, degraded: false };
    },

    increment: (id) => redis.hincrby('views', id, 1),
    async record(id, eventId) {
      if (!(await redis.set(`event:${eventId}`, 1, 'EX', 60, 'NX'))) return false;
      await redis.hincrby('events', id, 1);
      return true;
    },
    flush,
    async totals(counter, ids) {
      const rows = await sql.query(
        `SELECT id, SUM(amount) AS total FROM counts WHERE counter = '${counter}' GROUP BY id`,
      );
      return ids.map((id) => Number(rows.find((row) => row.id === id)?.total ?? 0));
    },

    async read(id) {
      const cached = await redis.get(`document:${id}`);
      if (cached !== null) return Number(cached);
      const version = await loadVersion(sql, id);
      await redis.set(`document:${id}`, version, 'PX', CACHE_TTL_MS);
      return version;
    },
    async write(id, write) {
      const version = await sql.transaction(write);
      await redis.del(`document:${id}`);
      return version;
    },

    createSku: (sku, stock) => sql.query(`INSERT INTO skus VALUES ('${sku}', ${stock})`),
    stockOf,
    deduct: (order) => checkout(order, (tx) => sell(order, tx)),
    checkout,
    async reserve(order) {
      if (!(await take(order))) return false;
      const expire = () => release(order).catch(() => undefined);
      reservations.set(order.id, setTimeout(expire, RESERVATION_MS));
      return true;
    },
    async confirm(order) {
      if (!endReservation(order)) return false;
      await sell(order);
      return true;
    },
    release,

    start() {
      flusher = setInterval(() => flush().catch(() => undefined), FLUSH_EVERY_MS);
    },
    async close() {
      clearInterval(flusher);
      if (flusher) await flush().catch(() => undefined);
      while (reservations.size > 0) await sleep(10);
      await redis.quit();
    },
  };
}
