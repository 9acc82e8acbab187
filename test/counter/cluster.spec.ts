import { RedisCounters } from 'nestjs-redis-toolkit';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { owned } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { MemoryStore } from './memory-store.js';
import { setUp } from './setup.js';

it('spreads a hot id over the nodes of a Cluster, and reads, ranks and flushes it exactly', async () => {
  const [cluster, store] = [await owned(RedisCluster.start()), new MemoryStore()];
  const { app, views } = await setUp({ address: cluster.address }, { store });
  const likes = app.get(RedisCounters).define('likes', { durability: 'redis' });
  await eventually(() => views.flush());

  for (let round = 0; round < 4; round++) await Promise.all(times(20, () => views.increment('hot')));
  for (const server of cluster.servers) expect(await server.command('KEYS', '*:open:')).not.toEqual([]);
  for (const counter of [views, likes]) {
    await Promise.all(times(100, (id) => counter.increment(id % 20, { visitor: id % 40, amount: id % 20 })));
    expect(await counter.getMany([1, 19])).toEqual([2, 38]);
  }
  expect(await views.get('hot')).toBe(80);
  expect(await views.top(2)).toEqual([
    { id: 'hot', total: 80 },
    { id: '19', total: 38 },
  ]);
  expect(await likes.top(1)).toEqual([{ id: '19', total: 38 }]);
});
