import { RedisCluster } from '../../scripts/servers/cluster.js';
import { clientOf } from '../../scripts/servers/topology.js';
import { onCleanup } from '../support/cleanup.js';
import { times } from '../support/wait.js';
import { codeOf, lockApp, occupancy } from './support.js';

it('takes keys of different masters together, queues for them, and counts replicas on a Cluster', async () => {
  const cluster = await RedisCluster.start();
  onCleanup(() => cluster.stop());
  const { locks, isFree } = await lockApp({ redis: clientOf(cluster.address), timeout: '2s' });
  const keys = times(12, (at) => `k${at}`);

  const seen = occupancy();
  await Promise.all(times(8, (at) => locks.withLock(at % 2 ? keys : keys.toReversed(), () => seen.inside())));
  expect(seen.most).toBe(1);
  const turns = keys.flatMap((key) => times(3, () => locks.withLock(key, () => key)));
  expect(await Promise.all(turns)).toEqual(keys.flatMap((key) => [key, key, key]));

  const codes = await Promise.all(keys.map((key) => codeOf(locks.acquire(key, { replicas: 1 }))));
  expect(codes).toEqual(keys.map(() => 'LOCK_NOT_REPLICATED'));
  expect(await Promise.all(keys.map(isFree))).toEqual(keys.map(() => true));
});
