import { readFileSync } from 'node:fs';
import {
  RedisCaches,
  RedisCounters,
  RedisInventories,
  RedisLocks,
  RedisRateLimiter,
  RedisSerials,
} from 'nestjs-redis-toolkit';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import {
  nameOf,
  NEEDED,
  NEEDED_ON_CLUSTER,
  TRIED_AT_START,
  WANTED,
} from '../../src/diagnostics/checks/commands.js';
import { createApp } from '../support/app.js';
import { owned, redisClient } from '../support/servers.js';
import { eventually } from '../support/wait.js';
import { asUser, doctor, sources } from './support.js';

const SAMPLES = [
  ...NEEDED,
  ...NEEDED_ON_CLUSTER,
  ...WANTED,
  ...TRIED_AT_START.needed,
  ...TRIED_AT_START.wanted,
];
const SENT_BY_CLIENTS = ['asking', 'cluster', 'eval', 'evalsha', 'ping', 'subscribe', 'wait'];

const documentedRules = () =>
  /ACL SETUSER app ([^`]*)/
    .exec(readFileSync('docs/production.md', 'utf8'))![1]!
    .split(/\s+/)
    .filter((word) => word !== '' && word !== '\\')
    .map((word) => word.replaceAll("'", ''));

it('lists exactly the commands that the Lua sources name', async () => {
  const known = new Set((await redisClient().call('COMMAND', 'LIST')) as string[]);
  // Any quoted word, so that it also sees a command that reaches `redis.call` through a variable.
  const named = sources('.lua').flatMap(({ text }) =>
    [...text.matchAll(/'([A-Z]+)'|call\(\s*'(\w+)'/g)].map(([, loud, called]) =>
      (loud ?? called)!.toLowerCase(),
    ),
  );
  const used = new Set([...named.filter((word) => known.has(word)), ...SENT_BY_CLIENTS]);
  const listed = new Set(SAMPLES.map((sample) => sample.split(/[ |]/)[0]));
  expect([...listed].sort()).toEqual([...used].sort());
});

it('gives each sample as many arguments as its command takes', async () => {
  const infos = (await redisClient().call('COMMAND', 'INFO', ...SAMPLES.map(nameOf))) as [string, number][];
  const wrong = SAMPLES.filter((sample, at) => {
    const [words, arity] = [sample.split(/[ |]/).length, infos[at]![1]];
    return arity < 0 ? words < -arity : words !== arity;
  });
  expect(wrong).toEqual([]);
});

it('documents the same rights', () => {
  const granted = documentedRules().filter((rule) => rule.startsWith('+'));
  expect(granted.sort()).toEqual(SAMPLES.map((sample) => `+${nameOf(sample)}`).sort());
});

it('runs all six features on a Cluster as the documented user, and is denied nothing', async () => {
  const { servers, address } = await owned(RedisCluster.start());
  for (const server of servers)
    await server.command('ACL', 'SETUSER', 'app', ...documentedRules(), '>hunter2');
  const options = { username: 'app', password: 'hunter2' };
  const app = await createApp({ prefix: 'shop', address: { ...address, options } });

  expect(await app.get(RedisSerials).define('order', { format: '{seq:3}', durability: 'redis' }).next()).toBe(
    '001',
  );
  expect(await app.get(RedisRateLimiter).consume('a', { limit: 1, window: '1m' })).toMatchObject({
    allowed: true,
    remaining: 0,
  });
  const views = app.get(RedisCounters).define('views', { durability: 'redis' });
  await views.increment('a');
  expect(await views.top(1)).toEqual([{ id: 'a', total: 1 }]);
  const users = app.get(RedisCaches).define('user', { load: () => 'Ada', ttl: '1m', local: { max: 10 } });
  expect(await users.get(1)).toBe('Ada');
  await users.invalidate(1);
  const stock = app.get(RedisInventories).define('main', { durability: 'redis' });
  await stock.create('a', { stock: 1 });
  expect(await stock.tryDeduct([{ sku: 'a', quantity: 1 }])).toMatchObject({ ok: true });
  const locks = app.get(RedisLocks);
  const held = await locks.acquire('a');
  const waiter = locks.withLock('a', () => 'next', { wait: '20s' });
  await eventually(async () => (await locks.inspect('a')).waiting === 1);
  await held.release();
  expect(await waiter).toBe('next');

  const log = await Promise.all(servers.map((server) => server.command('ACL', 'LOG')));
  const denied = (log.flat() as string[][]).map((entry) => entry[entry.indexOf('object') + 1]);
  // The start-up checks and ioredis try these, and do without.
  expect(denied.filter((command) => !/^(config|client)\|/.test(command!))).toEqual([]);
  expect((await doctor(asUser(servers[0]!.url), '--prefix', 'shop')).levels.acl).toBe('ok');
});
