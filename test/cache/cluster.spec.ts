import { RedisCluster } from '../../scripts/servers/cluster.js';
import { owned } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { filterBuilds, fleet } from './source.js';

it('reads, filters, patches and invalidates on a Cluster', async () => {
  const [{ address }, built, ids] = [
    await owned(RedisCluster.start()),
    filterBuilds(),
    times(64, (id) => id),
  ];
  const options = { tags: ({ id }) => [id % 2], bloom: { ids: () => ids, capacity: 1000 } };
  const rows = Object.fromEntries(ids.map((id) => [id, { id }]));
  const { cache, join, loads } = await fleet(rows, options, { address }, 'defineHash');
  const other = await join({ local: { ttl: '10m' } });
  await built();
  const loadsAfter = async (write) => {
    await write;
    loads.length = 0;
    expect(await cache.getMany([...ids, 'missing'])).toEqual([...Object.values(rows), null]);
    return loads.length;
  };
  expect(await loadsAfter(undefined)).toBe(64);
  expect(await loadsAfter(undefined)).toBe(0);
  expect(await loadsAfter(other.patch(3, { id: 3 }))).toBe(1);
  expect(await loadsAfter(other.invalidateTag(1))).toBe(32);
  expect(await loadsAfter(other.clear())).toBeGreaterThanOrEqual(64);

  await other.get(1);
  Object.assign(rows[1]!, { name: 'new' });
  await cache.invalidate(1);
  await eventually(async () => (await other.get(1)).name === 'new');
});
