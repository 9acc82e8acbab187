// npm run bench:scale -- [filter…] [--part growth] [--shrink 10] [--write]: see docs/performance.md
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import type { RedisServer } from '../../scripts/servers/redis.js';
import { chosen, named } from '../choices.js';
import { compact, FAILED, Part, rough } from '../page.js';
import { describeMachine, inVenue, runIn, stopDatabases } from '../venue.js';
import { scenarios } from './growth.js';
import { features, type Span } from './heap.js';
import type { Job } from './run.js';

const RUN = join(__dirname, 'run.ts');
const GROWTH = 10;
const LOGGED_MICROS = 1000;
const SCRIPT_LIMIT_MICROS = 5000;
const HEAP_CALLS = 10_000_000;
const HEAP_SECONDS = 240;

const { values, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    part: { type: 'string' },
    shrink: { type: 'string', default: '1' },
    write: { type: 'boolean', default: false },
  },
});
const shrink = Number(values.shrink);

type SlowEntry = [id: number, time: number, micros: number, command: string[]];

/** The longest script call in milliseconds, and how many were over the limit. */
async function slowScripts(redis: RedisServer): Promise<[string, number]> {
  const scripts = ((await redis.command('SLOWLOG', 'GET', -1)) as SlowEntry[])
    .filter(([, , , [command]]) => /^eval/i.test(command!))
    .sort((a, b) => b[2] - a[2]);
  const over = scripts.filter(([, , micros]) => micros > SCRIPT_LIMIT_MICROS);
  if (over[0]) console.error(`The longest call: ${over[0][3].slice(0, 6).join(' ').slice(0, 240)}`);
  return [scripts[0] ? rough.format(scripts[0][2] / 1000) : `< ${LOGGED_MICROS / 1000}`, over.length];
}

async function growth(part: Part): Promise<void> {
  part.table(`${await describeMachine()}.`, [
    'What grows',
    'Sizes',
    'µs',
    'For each',
    'Growth',
    'Longest script ms',
    'Over 5 ms',
  ]);
  for (const { name, size, per } of named(scenarios, filters)) {
    const usual = Math.ceil(size / shrink);
    const job: Job = { scenario: name, sizes: [usual, usual * GROWTH] };
    await inVenue(undefined, async (venue, [redis]) => {
      await redis!.command('CONFIG', 'SET', 'slowlog-log-slower-than', LOGGED_MICROS);
      await redis!.command('CONFIG', 'SET', 'slowlog-max-len', 100_000);
      const costs = await runIn<[number, number]>(venue, RUN, job);
      if (!costs) {
        part.row([name, FAILED]);
        return;
      }
      const [sizes, micros] = [job.sizes, costs].map((pair) =>
        pair.map((one) => compact.format(one)).join(' → '),
      );
      part.row([
        name,
        sizes,
        micros,
        per,
        `${(costs[1] / costs[0]).toFixed(2)}×`,
        ...(await slowScripts(redis!)),
      ]);
    });
  }
}

async function heap(part: Part): Promise<void> {
  const [calls, seconds] = [HEAP_CALLS / shrink, HEAP_SECONDS / shrink];
  part.table(
    `${await describeMachine()}. Up to ${compact.format(calls)} calls or ${seconds} s, and a quarter as long in the outage.`,
    ['Call', 'Calls', 'Heap MB', 'Calls in the outage', 'Heap MB in the outage'],
  );
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(1);
  for (const { name } of named(features, filters)) {
    const job: Job = { feature: name, calls, millis: seconds * 1000 };
    const spans = await inVenue(undefined, (venue) => runIn<Span[]>(venue, RUN, job));
    const cells = spans?.flatMap((span) => [
      compact.format(span.calls),
      `${megabytes(span.early)} → ${megabytes(span.late)}`,
    ]);
    part.row([name, ...(cells ?? [FAILED])]);
  }
}

const PARTS = { growth, heap };

async function main(): Promise<void> {
  if (values.write && (filters.length > 0 || shrink !== 1)) {
    throw new Error('--write replaces whole tables, so it takes no filter or --shrink');
  }
  if (named([...scenarios, ...features], filters).length === 0)
    throw new Error(`No scenario's name holds ${filters.join(' or ')}`);
  for (const name of chosen('--part', values.part, PARTS) ?? (['growth', 'heap'] as const)) {
    const part = new Part(name);
    await PARTS[name](part);
    if (values.write) await part.write();
  }
}

void main().finally(stopDatabases);
