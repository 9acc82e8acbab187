// Installs the package into fresh apps outside the checkout, and runs all six features in each.
// Usage: npm run test:package [-- <part of an app's name>… [--keep]]
import { strictEqual } from 'node:assert';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { mariaDbServer, postgresServer, redisServer } from '../../scripts/servers/index.js';
import { scratchDatabase } from '../../scripts/servers/scratch-database.js';
import { command } from './command.js';
import { CONSUMERS, type Consumer } from './consumers.js';
import { install } from './install.js';
import { RUNNERS } from './runners.js';
import { gitUrl, tarball } from './sources.js';

const RUN_LIMIT_MS = 120_000;

interface Stage {
  redis: string;
  databases: Record<string, string>;
}

async function runOnce(folder: string, args: string[], redis: string, sqlServer?: string) {
  const database = sqlServer ? await scratchDatabase(sqlServer) : undefined;
  const prefix = `package-${randomBytes(5).toString('hex')}`;
  const env = { REDIS_URL: redis, REDIS_PREFIX: prefix, DATABASE_URL: database?.url };
  return command(folder, args, env, RUN_LIMIT_MS).finally(() => database?.stop());
}

async function check(consumer: Consumer, source: string, folder: string, stage: Stage) {
  console.log(`     ${consumer.name}: ${(await install(consumer, source, folder)).join(', ')}`);
  const stores = consumer.parts.includes('typeorm') ? stage.databases : { 'no store': undefined };
  for (const runner of consumer.runners ?? ['node']) {
    const args = await RUNNERS[runner](folder);
    for (const [store, sqlServer] of Object.entries(stores)) {
      const { stdout } = await runOnce(folder, [process.execPath, ...args], stage.redis, sqlServer);
      // Anything more is a stray line in the app's log. Jest reports on stderr, and Vitest here.
      if (runner !== 'vitest') strictEqual(stdout, runner.startsWith('jest') ? '' : 'passed\n');
      console.log(`ok   ${consumer.name}: ${runner}, ${store}`);
    }
  }
}

async function main() {
  const { values, positionals } = parseArgs({
    options: { keep: { type: 'boolean' } },
    allowPositionals: true,
  });
  const chosen = CONSUMERS.filter(
    ({ name }) => positionals.length === 0 || positionals.some((part) => name.includes(part)),
  );
  if (chosen.length === 0) throw new Error(`The apps are ${CONSUMERS.map(({ name }) => name).join(', ')}.`);

  const servers = await Promise.all([redisServer(), postgresServer(), mariaDbServer()]);
  const [redis, postgres, mariaDb] = servers;
  const stage = { redis: redis.url, databases: { PostgreSQL: postgres.url, MariaDB: mariaDb.url } };
  const root = mkdtempSync(join(tmpdir(), 'redis-toolkit-package-'));
  const sources: Record<string, string> = {};
  try {
    for (const consumer of chosen) {
      const { name, from = 'tarball' } = consumer;
      sources[from] ??= await { tarball, git: gitUrl }[from](join(root, `from-${from}`));
      await check(consumer, sources[from], join(root, name), stage).catch((error: Error) => {
        console.error(`FAIL ${name}: ${error.message}`);
        process.exitCode = 1;
      });
    }
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
    if (values.keep) console.log(`The apps are in ${root}`);
    else rmSync(root, { recursive: true });
  }
}

void main();
