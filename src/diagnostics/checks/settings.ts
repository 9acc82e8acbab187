import { pairs, type Inspector } from '../../redis/inspector.js';
import type { Finding, Verdict } from './finding.js';

/** What HELLO, INFO and CONFIG GET said, by their own names. Managed servers deny the last, some also INFO. */
type Facts = ReadonlyMap<string, string>;

const OLDEST_MAJOR = 7;
const SETTINGS = ['maxmemory', 'maxmemory-policy', 'appendonly', 'save', 'min-replicas-to-write'];

export async function checkSettings(server: Inspector): Promise<Finding[]> {
  const facts = await factsOf(server);
  return [
    { check: 'version', ...version(facts) },
    { check: 'eviction', ...eviction(facts) },
    { check: 'persistence', ...persistence(facts) },
    { check: 'replicas', ...replicas(facts) },
  ];
}

async function factsOf(server: Inspector): Promise<Facts> {
  const [greeting, info, config] = await Promise.all([
    server.greeting(),
    server.ask<string>('info'),
    server.ask<string[]>('config', 'get', ...SETTINGS),
  ]);
  const lines = info instanceof Error ? [] : [...info.matchAll(/^(\w+):(.*)$/gm)];
  return new Map([
    ...greeting,
    ...lines.map(([, name, value]) => [name!, value!] as const),
    ...pairs(config),
  ]);
}

function untold(what: string, wanted: string): Verdict {
  return {
    level: 'unknown',
    message: `The server does not tell its ${what}.`,
    fix: `See in your provider's console that ${wanted}.`,
  };
}

function version(facts: Facts): Verdict {
  const number = facts.get('valkey_version') ?? facts.get('version') ?? facts.get('redis_version');
  if (number === undefined) return untold('version', `it is Redis ${OLDEST_MAJOR} or later, or Valkey`);
  const name = `${facts.get('server') === 'valkey' ? 'Valkey' : 'Redis'} ${number}`;
  if (parseInt(number) >= OLDEST_MAJOR) return { level: 'ok', message: `${name}.` };
  return {
    level: 'error',
    message: `${name} cannot run the toolkit's scripts.`,
    fix: `Upgrade to Redis ${OLDEST_MAJOR} or later, or to Valkey.`,
  };
}

function eviction(facts: Facts): Verdict {
  const policy = facts.get('maxmemory-policy') ?? facts.get('maxmemory_policy');
  if (policy === undefined) return untold('eviction policy', 'maxmemory-policy is noeviction');
  if (policy === 'noeviction') return { level: 'ok', message: 'Keys are never evicted.' };
  if (facts.get('maxmemory') === '0')
    return { level: 'ok', message: `${policy} is idle without a maxmemory.` };
  return {
    level: 'warning',
    message: `With ${policy}, a full server evicts held locks, rate-limit counts and other live keys.`,
    fix: 'Set maxmemory-policy to noeviction.',
  };
}

function persistence(facts: Facts): Verdict {
  const appends = facts.get('appendonly') ?? facts.get('aof_enabled');
  if (appends === undefined) return untold('persistence', 'appendonly is yes');
  if (appends === 'yes' || appends === '1') return { level: 'ok', message: 'The append-only file is on.' };
  const loss = facts.get('save') === '' ? 'everything' : 'all that came after the last snapshot';
  return {
    level: 'warning',
    message: `A restart loses ${loss}: held locks, unflushed counts and any data with durability 'redis'.`,
    fix: 'Set appendonly to yes.',
  };
}

function replicas(facts: Facts): Verdict {
  const connected = facts.get('connected_slaves');
  const minimum = facts.get('min-replicas-to-write');
  // INFO has this line only while a minimum is in force.
  const guarded = connected === undefined ? Number(minimum) > 0 : facts.has('min_slaves_good_slaves');
  if (guarded)
    return { level: 'ok', message: 'A master that is cut off from its replicas stops taking writes.' };
  if (connected === undefined) return untold('replicas', 'min-replicas-to-write is 1 if there are any');
  if (connected === '0') return { level: 'ok', message: 'There is no replica to fail over to.' };
  return {
    level: 'warning',
    message: 'A master that is cut off from its replicas goes on taking writes, which a failover then loses.',
    fix: 'Set min-replicas-to-write to 1, with two replicas so that writes go on when one is lost.',
  };
}
