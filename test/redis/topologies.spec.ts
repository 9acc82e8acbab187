import keySlot from 'cluster-key-slot';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { laneOf, LANES } from '../../src/redis/keys.js';
import { createApp } from '../support/app.js';
import { owned } from '../support/servers.js';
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
