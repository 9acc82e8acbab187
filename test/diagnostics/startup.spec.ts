import { NestFactory } from '@nestjs/core';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { createApp } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { owned, privateRedis } from '../support/servers.js';
import { eventually, recordEvents } from '../support/wait.js';
import { asUser, EVICTING, recordLog, SOUND } from './support.js';

function recordChecks() {
  const events = recordEvents<{ check: string; servers: string[]; message: string }>('check-failed');
  return { events, names: () => eventually(() => events.length > 0 && events.map(({ check }) => check)) };
}

async function start(options: object) {
  const root = RedisToolkitModule.forRoot({ prefix: 'shop', timeout: '10s', ...options });
  const app = await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false });
  onCleanup(() => app.close());
  return app;
}

it("warns once for each finding through Nest's logger, with the fix, and reads no key", async () => {
  const server = await privateRedis(EVICTING);
  const [log, { names }] = [recordLog(), recordChecks()];
  await createApp({ redis: server.url });
  expect(await names()).toEqual(['eviction', 'persistence']);
  expect(log).toEqual([
    expect.stringMatching(`^warn: Redis check 'eviction' on 127.0.0.1:${server.port}: .* noeviction`),
    expect.stringMatching(/^warn: Redis check 'persistence' .* appendonly/),
  ]);
  expect(await server.command('INFO', 'commandstats')).not.toMatch(/cmdstat_(scan|keys|memory)/);
});

it('starts, and still finds missing rights, where CONFIG and INFO are denied', async () => {
  const server = await privateRedis(EVICTING);
  const rules = ['on', '>hunter2', '~shop:*', '&shop:*', '+@all', '-@dangerous', '-zadd'];
  await server.command('ACL', 'SETUSER', 'app', ...rules);
  const quiet = jest.spyOn(console, 'warn').mockImplementation();
  onCleanup(() => quiet.mockRestore());
  const { events, names } = recordChecks();
  await createApp({ redis: asUser(server.url), prefix: 'shop' });
  expect([await names(), events[0]!.message]).toEqual([['acl'], 'This user is denied zadd.']);
});

it('starts while Redis is down, and checks it when it is back', async () => {
  const server = await privateRedis([...SOUND, ...EVICTING]);
  await server.kill();
  const { names } = recordChecks();
  await createApp({ redis: server.url, timeout: '500ms' });
  await server.restart();
  expect(await names()).toEqual(['eviction']);
});

it('neither starts nor stops later for a check that gets no answer', async () => {
  const ask = jest.fn(() => new Promise(() => undefined));
  const silent = { address: 'silent', ask, greeting: ask };
  const masters = jest.spyOn(RedisLayer.prototype, 'masters').mockReturnValue([silent as never]);
  onCleanup(() => masters.mockRestore());
  await (await createApp()).close();
  expect(ask).toHaveBeenCalled();
});

it('covers every master of a Cluster, with one line for what they share', async () => {
  const cluster = await owned(RedisCluster.start());
  await cluster.servers[2]!.command('CONFIG', 'SET', 'maxmemory', '100mb', 'maxmemory-policy', 'allkeys-lru');
  const addresses = cluster.servers.map(({ port }) => `127.0.0.1:${port}`);
  const { events, names } = recordChecks();
  await createApp({ address: cluster.address });
  await names();
  expect(events.map(({ check, servers }) => [check, servers]).sort()).toEqual([
    ['eviction', [addresses[2]]],
    ['persistence', addresses.toSorted()],
  ]);
});

it("checks a Sentinel's master", async () => {
  const { address } = await owned(SentinelGroup.start());
  const { names } = recordChecks();
  await createApp({ address });
  expect(await names()).toEqual(['persistence', 'replicas']);
});

it('leaves out the checks that the app skips, and refuses a name that is none', async () => {
  const server = await privateRedis(EVICTING);
  const { names } = recordChecks();
  await start({ redis: server.url, skipChecks: true });
  await start({ redis: server.url, skipChecks: ['persistence'] });
  expect(await names()).toEqual(['eviction']);
  await expect(start({ redis: server.url, skipChecks: ['evict'] })).rejects.toThrow(
    /skipChecks must be .*eviction/,
  );
});
