// What the drill does itself, through a kit of its own, before and after the app runs.
import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource } from 'typeorm';
import { bootApp, type AppOptions } from '../support/boot.js';
import { named, sales, type Evidence } from './evidence.js';
import { now, type Call } from './history.js';
import type { CounterName, Kit } from './kit.js';
import { createRecipeTables, recipesKit } from './recipes-kit.js';
import { createTables } from './tables.js';
import { toolkitKit } from './toolkit-kit.js';

/** Covers a reservation's ttl, an attempt's hold and a copy's refresh, twice over. */
const REST_LIMIT_MS = 8000;

export type KitOptions = AppOptions & { recipes: boolean };

async function withKit<Result>(options: KitOptions, use: (kit: Kit, sql: DataSource) => Promise<Result>) {
  const app = await bootApp(options);
  const sql = app.get(DataSource);
  const kit = options.recipes ? recipesKit(sql, options.address!) : toolkitKit(app);
  try {
    return await use(kit, sql);
  } finally {
    await kit.close?.();
    await app.close();
  }
}

export function prepare(options: KitOptions, initialStock: Map<string, number>) {
  return withKit(options, async (kit, sql) => {
    await createTables(sql);
    if (options.recipes) await createRecipeTables(sql);
    for (const [sku, stock] of initialStock) await kit.createSku(sku, stock);
  });
}

export function readSql(options: KitOptions, calls: Call[]) {
  // Under another prefix Redis holds nothing, so the totals are those that reached SQL.
  return withKit({ ...options, prefix: 'audit' }, async (kit, sql) => {
    async function totals(counter: CounterName, seen: string[]) {
      const ids = [...new Set(seen)];
      return new Map((await kit.totals(counter, ids)).map((total, at) => [ids[at]!, total]));
    }
    return {
      invoices: (await sql.query('SELECT number FROM invoices')).map(({ number }) => number),
      deposits: await sql.query('SELECT * FROM deposits'),
      orders: await sql.query('SELECT * FROM orders'),
      views: await totals(
        'views',
        named({ calls }, 'increment').map(({ input }) => input),
      ),
      events: await totals(
        'events',
        named({ calls }, 'record').map(({ input }) => input.id),
      ),
    };
  });
}

/** At rest, every unit that was not sold must be shown, and it must be possible to buy them all. */
export function strandedUnits(options: KitOptions, evidence: Evidence) {
  return withKit(options, async (kit) => {
    const limit = now() + REST_LIMIT_MS;
    const violations: string[] = [];
    for (const [sku, { initial, sold, unknown }] of sales(evidence)) {
      const most = Math.max(initial - sold, 0);
      const problem = async () => {
        const shown = await kit.stockOf(sku);
        if (shown < most - unknown || shown > most)
          return `${sku}: ${shown} on sale, but ${most} unsold, ${unknown} of them in doubt`;
        const bought = shown === 0 || (await kit.deduct({ id: `rest-${sku}`, sku, quantity: shown }));
        return !bought && `${sku}: ${shown} on sale cannot be bought`;
      };
      let found;
      while ((found = await problem()) && now() < limit) await sleep(100);
      if (found) violations.push(found);
    }
    return violations;
  });
}
