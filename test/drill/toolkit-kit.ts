import type { INestApplicationContext } from '@nestjs/common';
import {
  RedisCaches,
  RedisCounters,
  RedisInventories,
  RedisRateLimiter,
  RedisSerials,
} from 'nestjs-redis-toolkit';
import { TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { DataSource } from 'typeorm';
import {
  CACHE_TTL_MS,
  FLUSH_EVERY_MS,
  LEASE_MS,
  LOCK_WAIT_MS,
  RATE_LIMIT,
  RATE_WINDOW_MS,
  RESERVATION_MS,
  type Kit,
} from './kit.js';
import { loadVersion } from './tables.js';

export function toolkitKit(app: INestApplicationContext): Kit {
  const [sql, transactions, limiter] = [
    app.get(DataSource),
    app.get(TransactionRunner),
    app.get(RedisRateLimiter),
  ];
  const [serials, counters] = [app.get(RedisSerials), app.get(RedisCounters)];
  const dated = { format: '{yyyyMMdd}{seq:9}', timeZone: 'UTC' };
  const numbers = {
    ordered: serials.define('ordered', dated),
    segment: serials.define('segment', { ...dated, mode: 'segment' }),
    snowflake: serials.define('snowflake', { mode: 'snowflake', lease: '2s' }),
  };
  const invoices = serials.define('invoice', { format: '{seq:9}', mode: 'gapless' });
  const counts = {
    views: counters.define('views', { flushEvery: `${FLUSH_EVERY_MS}ms` }),
    events: counters.define('events'),
  };
  const documents = app.get(RedisCaches).define('document', {
    load: (id: number) => loadVersion(sql, id),
    ttl: `${CACHE_TTL_MS}ms`,
    loadTimeout: '2s',
  });
  const stock = app.get(RedisInventories).define('main', { hold: '2s' });

  return {
    nextNumber: (mode) => numbers[mode].next(),
    nextInvoice: async (tx) => Number(await invoices.next({ tx })),
    underLock: (lock, work) =>
      transactions.run({ lock, lease: `${LEASE_MS}ms`, wait: `${LOCK_WAIT_MS}ms` }, work),
    async consume(key) {
      const { allowed, degraded } = await limiter.consume(key, {
        limit: RATE_LIMIT,
        window: `${RATE_WINDOW_MS}ms`,
      });
      return { allowed, degraded };
    },

    increment: (id) => counts.views.increment(id),
    record: (id, eventId) => counts.events.record({ id, eventId }),
    flush: () => counts.views.flush(),
    totals: (counter, ids) => counts[counter].getMany(ids),

    read: async (id) => (await documents.get(id))!,
    async write(id, write, withTx) {
      const version = await sql.transaction(async (tx) => {
        if (withTx) await documents.invalidate(id, { tx });
        return write(tx);
      });
      if (!withTx) await documents.invalidate(id);
      return version;
    },

    createSku: (sku, units) => stock.create(sku, { stock: units }),
    stockOf: async (sku) => (await stock.get(sku))!.stock,
    deduct: async ({ id, ...line }) => (await stock.tryDeduct([line], { id })).ok,
    checkout: ({ id, ...line }, save) =>
      sql.transaction(async (tx) => {
        const { ok } = await stock.tryDeduct([line], { id, tx });
        if (ok) await save(tx);
        return ok;
      }),
    reserve: async ({ id, ...line }) =>
      (await stock.tryReserve([line], { id, ttl: `${RESERVATION_MS}ms` })).ok,
    confirm: ({ id }) =>
      stock.confirm(id).then(
        () => true,
        (error) => (error.code === 'RESERVATION_EXPIRED' ? false : Promise.reject(error)),
      ),
    release: ({ id }) => stock.release(id),
  };
}
