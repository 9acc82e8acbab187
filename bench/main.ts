// npm run bench -- [filter…] [--callers 1,64] [--rounds 5] [--round-ms 500] [--all-peers]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Redis } from 'ioredis';
import { postgresServer, redisServer } from '../scripts/servers/index.js';
import { loadRows } from './load-rows.js';
import type { Row } from './row.js';
import type { Job, Medians } from './run-row.js';

const { values, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    callers: { type: 'string' },
    rounds: { type: 'string', default: '5' },
    'round-ms': { type: 'string', default: '500' },
    'all-peers': { type: 'boolean', default: false },
  },
});

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

async function runRow(job: Job): Promise<Medians> {
  const child = fork(join(__dirname, 'run-row.ts'), [JSON.stringify(job)]);
  let medians: Medians | undefined;
  child.on('message', (message: Medians) => (medians = message));
  await once(child, 'close');
  if (!medians) throw new Error(`The row "${job.row}" failed`);
  return medians;
}

function tableLines(row: Row, callers: number, [ours, ...peers]: Medians): string[] {
  const { unit = '/s', callers: usual = 64 } = row;
  const figure = ({ value, extras = {} }: Medians[number]): string =>
    [
      `${compact.format(value)}${unit === 'ms' ? ' ms' : unit}`,
      ...Object.entries(extras).map(([label, extra]) => `${label} ${compact.format(extra)}`),
    ].join(', ');
  const ratio = ({ value }: Medians[number]): number =>
    unit === 'ms' ? value / ours!.value : ours!.value / value;
  const target = row.target && callers === usual ? `${row.target}×` : '';
  return peers
    .sort((a, b) => ratio(a) - ratio(b))
    .slice(0, values['all-peers'] ? undefined : 1)
    .map(
      (peer) =>
        `| ${[row.name, callers, figure(ours!), peer.name, figure(peer), `${ratio(peer).toFixed(2)}×`, target].join(' | ')} |`,
    );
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
  console.log(
    `${await describeMachine(redis.url)}. Medians of ${rounds} rounds of ${roundMs} ms, in turns.\n`,
  );
  console.log(
    '| Work | Callers | Toolkit | Best peer | Its figure | Ratio | Target |\n|---|--:|--:|---|--:|--:|--:|',
  );
  for (const row of rows) {
    for (const callers of values.callers?.split(',').map(Number) ?? [row.callers ?? 64]) {
      const medians = await runRow({ row: row.name, callers, rounds, roundMs });
      console.log(tableLines(row, callers, medians).join('\n'));
    }
  }
  await Promise.all([redis.stop(), postgres.stop()]);
}

void main();
