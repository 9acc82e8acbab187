import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';
import { scratchDatabase } from './servers/scratch-database.js';
import { postgresServer } from './servers/index.js';
import type { Server } from './servers/server-process.js';

export interface ShopSettings extends Server {
  readonly env: NodeJS.ProcessEnv;
}

/** A new database and key prefix, so that a run touches nothing else on the servers. `url` is the database's. */
export async function emptyShop(redis: Server): Promise<ShopSettings> {
  const postgres = await postgresServer();
  const database = await scratchDatabase(postgres.url);
  return {
    url: database.url,
    env: {
      REDIS_URL: redis.url,
      DATABASE_URL: database.url,
      REDIS_PREFIX: `shop-${randomBytes(3).toString('hex')}`,
    },
    stop: () => database.stop().finally(() => postgres.stop()),
  };
}

/** Starts a process of the built shop, and resolves when it serves. `stop` lets it shut down in order. */
export async function startShop(
  env: NodeJS.ProcessEnv,
  onLog: (line: string) => void,
  main = 'examples/shop/dist/main.js',
): Promise<Server> {
  const child = spawn(process.execPath, [main], {
    env: { ...process.env, NO_COLOR: '1', ...env },
  });
  const exited = once(child, 'exit');
  process.on('exit', () => child.kill('SIGKILL'));
  createInterface(child.stderr).on('line', onLog);
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      const served = /is at (http:\/\/[^/\s]+)/.exec(line)?.[1];
      if (served) resolve(served);
      else onLog(line);
    });
    void exited.then(() => reject(new Error('The shop did not start')));
  });
  return {
    url,
    async stop() {
      child.kill('SIGTERM');
      await exited;
    },
  };
}
