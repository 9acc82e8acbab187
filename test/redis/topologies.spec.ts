import keySlot from 'cluster-key-slot';
import { Cluster } from 'ioredis';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { laneOf, LANES } from '../../src/redis/keys.js';
import { createApp, newPrefix } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { owned, privateRedis } from '../support/servers.js';
import { startWorker } from '../support/worker.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { tally } from './tally.js';

describe('on a Cluster', () => {
  it('sends one script call for each lane, and follows a slot that moves while the others go on', async () => {
    const cluster = await owned(RedisCluster.start());
    const { add, keyOf, redis } = tally(
      await createApp({ address: { ...cluster.address, options: { keyPrefix: 'mine:' } }, timeout: '2s' }),
    );
    const ids = times(160, String);
    await Promise.all(ids.map((id) => add(id, 0)));
    const batches = recordEvents('batch');
    expect(await Promise.all(ids.map((id) => add(id)))).toEqual(ids.map(() => 1));
    expect(batches).toHaveLength(LANES);

    const finishMove = await cluster.beginMove(keySlot(keyOf('0')));
    await expect(add('0', 0)).rejects.toMatchObject({ status: 503 });
    expect([await add('1'), redis.isDown(laneOf('0'))]).toEqual([2, true]);
    await finishMove();
    expect(await eventually(() => add('0'))).toBe(2);
  });

  it('stays in one outage while a slot moves', async () => {
    const cluster = await owned(RedisCluster.start());
    const { add, keyOf } = tally(await createApp({ address: cluster.address, timeout: '500ms' }));
    await cluster.beginMove(keySlot(keyOf('0')));
    await eventually(() => add('1'));
    await expect(add('0')).rejects.toMatchObject({ status: 503 });
    const ended = recordEvents('outage-ended');
    await eventually(async () => {
      const stats = await (await cluster.masterOf(keySlot(keyOf('0')))).command('INFO', 'errorstats');
      return ended.length > 0 || Number(/errorstat_ASK:count=(\d+)/.exec(stats as string)![1]) > 100;
    });
    expect(ended).toEqual([]);
  });

  it('survives being sent to a node that it cannot reach', async () => {
    const cluster = await owned(RedisCluster.start());
    const prefix = newPrefix();
    const slot = keySlot(tally(await createApp({ prefix })).keyOf('0'));
    const source = await cluster.masterOf(slot);
    const target = (await cluster.masters()).find((server) => server !== source)!;
    const proxy = await faultProxy(target.url);
    const natMap = {
      [new URL(target.url).host]: { host: '127.0.0.1', port: Number(new URL(proxy.url).port) },
    };
    const worker = await startWorker(require.resolve('./tally.worker'), {
      prefix,
      address: { ...cluster.address, natMap },
      timeout: '1s',
    });
    const finishMove = await cluster.beginMove(slot);
    proxy.refuse();
    await expect(worker.call('add', '0')).rejects.toMatchObject({
      code: expect.stringMatching(/REDIS_UNAVAILABLE|OUTCOME_UNKNOWN/),
    });
    proxy.restore();
    await finishMove();
    expect(await eventually(() => worker.call('add', '0'))).toBe(1);
  });

  it('goes back to its start-up nodes when every node has a new address', async () => {
    const cluster = await owned(RedisCluster.start({ replicas: true }));
    const proxies = await Promise.all(cluster.servers.map(({ url }) => faultProxy(url)));
    let moved = false;
    const natMap = (address: string) => {
      const { url } = proxies[cluster.servers.findIndex(({ url }) => url.endsWith(address))]!;
      return moved ? null : { host: '127.0.0.1', port: Number(new URL(url).port) };
    };
    const redis = new Cluster([cluster.servers[0]!.url], { lazyConnect: true, natMap });
    // Nodes list a replica only once it has had a write.
    await eventually(async () => {
      for (const master of await cluster.masters()) await master.command('PUBLISH', 'news', 'hello');
      for (const id of ['a', 'b', 'c']) await (await cluster.masterOf(keySlot(id))).command('SET', id, 1);
      return ((await cluster.servers[0]!.command('CLUSTER', 'SLOTS')) as unknown[][]).some(
        (range) => range[3],
      );
    });
    const { add } = tally(await createApp({ redis, timeout: '1s' }));
    await eventually(() => add('a', 0));
    moved = true;
    for (const proxy of proxies) proxy.refuse();
    expect(await eventually(() => add('a', 0), 10_000)).toBe(0);
  });

  it('finds the new master after a crash, sees the change of history, and keeps hearing messages', async () => {
    const cluster = await owned(RedisCluster.start({ replicas: true }));
    const { remember, keyOf, redis } = tally(await createApp({ address: cluster.address }));
    const heard: string[] = [];
    redis.listen(redis.channel('news'), { onMessage: (text) => heard.push(text), onStatus() {} });
    const id = times(100, String).find((id) => laneOf(id) === 0)!;
    await remember(id);
    await cluster.failOver(keySlot(keyOf(id)), { crash: true });
    expect([await remember(id), await remember(id)]).toEqual(['lost', 'held']);
    await eventually(async () => {
      await cluster.servers[1]!.command('PUBLISH', redis.channel('news'), 'hello');
      return heard.length > 0;
    });
  });
});

it('leaves the old master after a planned Sentinel failover, while that still takes writes', async () => {
  const group = await owned(SentinelGroup.start());
  const { add, keyOf } = tally(await createApp({ address: group.address }));
  const old = await group.master();
  await add('a');
  await group.failOver();
  const master = await group.master();
  await eventually(async () => (await add('b')) > 0 && (await master.command('EXISTS', keyOf('b'))) === 1);
  expect(await old.command('ROLE')).toContain('master');
});

it('asks the next Sentinel when one is frozen', async () => {
  const [group, frozen] = await Promise.all([owned(SentinelGroup.start()), privateRedis()]);
  frozen.freeze();
  const { options } = group.address;
  const sentinels = [{ host: '127.0.0.1', port: frozen.port }, ...options.sentinels!];
  const { add } = tally(
    await createApp({ address: { options: { ...options, sentinels } }, timeout: '500ms' }),
  );
  expect(await eventually(() => add('a', 0), 10_000)).toBe(0);
});
