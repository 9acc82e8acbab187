// npm run drill: several processes use all six features through seeded faults, and their history is checked.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { SqlServer } from '../../scripts/servers/sql.js';
import { DATABASES, PROGRAMS, readOptions, TOPOLOGIES } from './options.js';
import { passed, printSeed, Summary } from './report.js';
import { runSeed } from './run.js';

/** What a seed may take beyond its duration. */
const SLACK_MS = 180_000;

const options = readOptions();
const { soak, recipes, duration, durationMs, server, only } = options;
const databases: Record<string, SqlServer> = {};
const summary = new Summary();

function giveUp(reason: unknown, replay: string): never {
  console.error(reason);
  console.error(`The drill could not finish: ${replay}`);
  process.exit(1);
}

/** Resolves to the command that replays the seed, if it failed. */
async function drill(topology: keyof typeof TOPOLOGIES, seed: number) {
  const database = options.database ?? (seed % 2 === 1 ? 'postgres' : 'mariadb');
  const flags = Object.entries({ topology, seed, server, database, duration }).map(
    ([name, value]) => `--${name} ${value}`,
  );
  flags.push(
    ...only.map((name) => `--fault '${name}'`),
    ...(recipes ? ['--recipes'] : []),
    ...(soak ? ['--soak'] : []),
  );
  const replay = `npm run drill -- ${flags.join(' ')}`;
  console.log(`${topology}, seed ${seed}, ${server}, ${database}`);

  const program = PROGRAMS[server]();
  const sql = (databases[database] ??= await DATABASES[database]());
  const folder = mkdtempSync(join(tmpdir(), 'redis-toolkit-drill-'));
  const watchdog = setTimeout(() => giveUp('The seed ran out of time.', replay), durationMs + SLACK_MS);
  const run = { ...options, seed, folder, sql, startRedis: () => TOPOLOGIES[topology](program) };
  const outcome = await runSeed(run).catch((error) => giveUp(error, replay));
  clearTimeout(watchdog);

  printSeed(outcome);
  summary.add(outcome);
  if (passed(outcome) || recipes) rmSync(folder, { recursive: true });
  else console.log(`  The history is in ${folder}`);
  return passed(outcome) ? undefined : replay;
}

async function main() {
  const failures: string[] = [];
  for (const topology of options.topologies) {
    for (let seed = options.firstSeed; seed < options.firstSeed + options.seeds; seed++) {
      const replay = await drill(topology, seed);
      if (replay) failures.push(replay);
    }
  }
  await Promise.all(Object.values(databases).map((sql) => sql.stop()));

  summary.print();
  const total = options.topologies.length * options.seeds;
  console.log(`${total - failures.length} of ${total} seeds passed`);
  for (const replay of failures) console.log(`Failed: ${replay}`);
  process.exitCode = failures.length > 0 ? 1 : 0;
}

void main();
