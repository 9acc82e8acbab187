// npm run bench -- [filter…] [--callers 1,64] [--rounds 5] [--round-ms 500] [--all-peers] [--write]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Redis } from 'ioredis';
import { postgresServer, redisServer } from '../scripts/servers/index.js';
import { loadRows } from './load-rows.js';
import { compare, publish, TABLE_HEAD, tableLine, type Comparison } from './report.js';
import type { Job, Medians } from './run-row.js';

const { values, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    callers: { type: 'string' },
    rounds: { type: 'string', default: '5' },
    'round-ms': { type: 'string', default: '500' },
    'all-peers': { type: 'boolean', default: false },
    write: { type: 'boolean', default: false },
  },
});

async function runRow(job: Job): Promise<Medians> {
  const child = fork(join(__dirname, 'run-row.ts'), [JSON.stringify(job)]);
  let medians: Medians | undefined;
  child.on('message', (message: Medians) => (medians = message));
  await once(child, 'close');
  if (!medians) throw new Error(`The row "${job.row}" failed`);
  return medians;
}

async function describeMachine(redisUrl: string): Promise<string> {
  const client = new Redis(redisUrl);
  const version = /redis_version:(\S+)/.exec(await client.info('server'))?.[1] ?? '';
  client.disconnect();
  return `${cpus().length} × ${cpus()[0]?.model ?? 'CPU'}, Node ${process.versions.node}, Redis ${version}`;
}

async function main(): Promise<void> {
  const rows = (await loadRows()).filter(
    ({ name }) => filters.length === 0 || filters.some((text) => name.includes(text)),
  );
  if (rows.length === 0) throw new Error(`No row's name holds ${filters.join(' or ')}`);
  const [redis, postgres] = await Promise.all([redisServer(), postgresServer()]);
  Object.assign(process.env, { REDIS_URL: redis.url, DATABASE_URL: postgres.url });

  const [rounds, roundMs] = [Number(values.rounds), Number(values['round-ms'])];
  const method = `${await describeMachine(redis.url)}. Medians of ${rounds} rounds of ${roundMs} ms, in turns.`;
  console.log(`${method}\n\n${TABLE_HEAD}`);
  const best: Comparison[] = [];
  for (const row of rows) {
    for (const callers of values.callers?.split(',').map(Number) ?? [row.callers ?? 64]) {
      const all = compare(row, callers, await runRow({ row: row.name, callers, rounds, roundMs }));
      best.push(all[0]!);
      for (const comparison of values['all-peers'] ? all : [all[0]!]) console.log(tableLine(comparison));
    }
  }
  if (values.write) await publish(method, best);
  await Promise.all([redis.stop(), postgres.stop()]);
}

void main();
