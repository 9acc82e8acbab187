import { RedisSerials } from 'nestjs-redis-toolkit';
import type { RedisServer } from '../../scripts/servers/redis.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { createApp, newPrefix } from '../support/app.js';
import { newDatabase, owned } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';

async function setUp() {
  const group = await owned(SentinelGroup.start());
  const old = await group.master();
  const replica = group.servers.find((server) => server !== old)!;
  const shared = { prefix: newPrefix(), database: await newDatabase() };
  const issued: string[] = [];

  async function client(where: object) {
    const serial = (await createApp({ ...shared, ...where }))
      .get(RedisSerials)
      .define('order', { format: '{seq:9}' });
    return async (count: number) =>
      void issued.push(...(await Promise.all(times(count, () => serial.next()))));
  }

  /** Takes numbers until they come from this server. */
  async function reach(server: RedisServer, take: (count: number) => Promise<void>) {
    const scripts = async () =>
      /cmdstat_hincrby:calls=(\d+)/.exec(String(await server.command('INFO', 'commandstats')))?.[1];
    const before = await scripts();
    await eventually(async () => {
      await take(1);
      return (await scripts()) !== before;
    });
  }

  /** Leaves both servers with the same part-used range. */
  async function warmUp(take: (count: number) => Promise<void>) {
    await take(2000);
    await take(1);
    const offset = async (server: RedisServer) =>
      Number(/master_repl_offset:(\d+)/.exec(String(await server.command('INFO', 'replication')))![1]);
    const written = await offset(old);
    await eventually(async () => (await offset(replica)) >= written);
  }

  return { group, old, replica, client, reach, warmUp, repeats: () => issued.length - new Set(issued).size };
}

it('repeats no number after a failover to a replica that lags', async () => {
  const { group, old, replica, client, reach, warmUp, repeats } = await setUp();
  const take = await client({ address: group.address });
  await warmUp(take);

  // The replica can no longer log in, so it keeps what it has and hears nothing more.
  await replica.command('CONFIG', 'SET', 'masterauth', 'wrong', 'masteruser', 'nobody');
  await old.command('CLIENT', 'KILL', 'TYPE', 'replica');
  await take(500);
  await old.kill();
  await eventually(async () => (await group.master()) === replica, 50_000);

  await reach(replica, take);
  await take(1000);
  expect(repeats()).toBe(0);
});

it('repeats no number while one client stays on the old master after a planned failover', async () => {
  const { group, old, replica, client, reach, warmUp, repeats } = await setUp();
  const [follower, stayer] = [await client({ address: group.address }), await client({ redis: old.url })];
  await warmUp(follower);
  await stayer(1);

  // Sentinel would demote the old master within seconds, and end the overlap early on a busy machine.
  await old.command('ACL', 'SETUSER', 'default', '-replicaof', '-slaveof');
  await group.failOver();
  await reach(replica, follower);
  for (let round = 0; round < 12; round++) await Promise.all([follower(100), stayer(100)]);
  await reach(old, stayer);
  expect(repeats()).toBe(0);

  await old.command('ACL', 'SETUSER', 'default', '+@all');
  await group.settle();
  await follower(1000);
  expect(repeats()).toBe(0);
});
