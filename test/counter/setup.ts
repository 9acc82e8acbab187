import { RedisCounters, type Counter, type CounterOptions } from 'nestjs-redis-toolkit';
import { DataSource } from 'typeorm';
import { createApp, newPrefix } from '../support/app.js';
import type { AppOptions } from '../support/boot.js';
import { newDatabase } from '../support/servers.js';

/** An app with the counter 'views', which flushes only when told to. Pass `shared` on for a second process. */
export async function setUp(appOptions: Partial<AppOptions> = {}, options: CounterOptions = {}) {
  const needsSql = !options.store && options.durability !== 'redis';
  const database = appOptions.database ?? (needsSql ? await newDatabase() : undefined);
  const shared = { prefix: newPrefix(), ...appOptions, database };
  const app = await createApp(shared);
  const views: Counter = app.get(RedisCounters).define('views', { flushEvery: '1h', ...options });
  const query = (statement: string) => app.get(DataSource).query(statement);
  const stored = async () => {
    const rows = await query('SELECT id, total FROM redis_toolkit_counter_totals');
    return Object.fromEntries(rows.map(({ id, total }) => [String(id), Number(total)]));
  };
  return { app, views, shared, query, stored };
}
