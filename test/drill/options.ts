import { parseArgs } from 'node:util';
import ms, { type StringValue } from 'ms';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { startSingle } from '../../scripts/servers/single.js';
import type { Installed } from '../../scripts/servers/programs.js';
import { redis8Program, redisProgram, valkeyProgram } from '../../scripts/servers/redis.js';
import { startMariaDb, startMySql, startPostgres } from '../../scripts/servers/sql.js';
import { FAULT_NAMES } from './faults.js';

export const TOPOLOGIES = {
  single: startSingle,
  sentinel: (program: Installed) => SentinelGroup.start(program),
  cluster: (program: Installed) => RedisCluster.start({ program, replicas: true }),
};
export const PROGRAMS = { redis: redisProgram, 'redis-8': redis8Program, valkey: valkeyProgram };
export const DATABASES = { postgres: startPostgres, mariadb: startMariaDb, mysql: startMySql };

const USAGE = `Usage: npm run drill -- [options]
  --topology NAME  ${Object.keys(TOPOLOGIES).join(', ')}; may repeat (default: all, or single for a soak)
  --seeds N        run N seeds (default: 1)
  --seed N         the first seed (default: 1)
  --duration TIME  how long a seed injects faults (default: 10s, or 10m for a soak)
  --server NAME    ${Object.keys(PROGRAMS).join(', ')} (default: redis)
  --database NAME  ${Object.keys(DATABASES).join(', ')} (default: postgres for odd seeds, mariadb for even)
  --fault NAME     inject only this fault; may repeat
  --recipes        run the plain recipes in place of the toolkit
  --soak           keep processes and data alive, and check that memory stays flat`;

function oneOf<Name extends string>(option: string, value: string, names: readonly Name[]) {
  if (names.includes(value as Name)) return value as Name;
  throw new Error(`--${option} must be one of ${names.join(', ')}; got '${value}'`);
}

const keysOf = <Table extends object>(table: Table) => Object.keys(table) as (keyof Table & string)[];

function count(option: string, value: string) {
  if (/^[1-9]\d{0,8}$/.test(value)) return Number(value);
  throw new Error(`--${option} must be a whole number from 1 up; got '${value}'`);
}

function parse() {
  const { values } = parseArgs({
    options: {
      topology: { type: 'string', multiple: true },
      seeds: { type: 'string', default: '1' },
      seed: { type: 'string', default: '1' },
      duration: { type: 'string' },
      server: { type: 'string', default: 'redis' },
      database: { type: 'string' },
      fault: { type: 'string', multiple: true, default: [] },
      recipes: { type: 'boolean', default: false },
      soak: { type: 'boolean', default: false },
    },
  });
  const {
    soak,
    recipes,
    duration = soak ? '10m' : '10s',
    topology = soak ? ['single'] : keysOf(TOPOLOGIES),
  } = values;
  const durationMs = ms(duration as StringValue);
  if (!(durationMs >= 1000))
    throw new Error(`--duration must be 1s or more, with its unit; got '${duration}'`);
  return {
    soak,
    recipes,
    duration,
    durationMs,
    topologies: topology.map((name) => oneOf('topology', name, keysOf(TOPOLOGIES))),
    firstSeed: count('seed', values.seed),
    seeds: count('seeds', values.seeds),
    server: oneOf('server', values.server, keysOf(PROGRAMS)),
    database:
      values.database === undefined ? undefined : oneOf('database', values.database, keysOf(DATABASES)),
    only: values.fault.map((name) => oneOf('fault', name, FAULT_NAMES)),
  };
}

export function readOptions() {
  try {
    return parse();
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}
