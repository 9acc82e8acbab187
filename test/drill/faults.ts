import { setTimeout as sleep } from 'node:timers/promises';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import type { RedisServer } from '../../scripts/servers/redis.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import type { SqlServer } from '../../scripts/servers/sql.js';
import type { Topology } from '../../scripts/servers/topology.js';
import type { Fleet } from './fleet.js';
import { LEASE_MS } from './kit.js';
import type { Network, Proxy } from './network.js';
import type { Random } from './random.js';

const FREEZE_MS = 2500;
const HOUR_MS = 3_600_000;

export const FAULT_NAMES = [
  ...(['kill -9', 'old snapshot', 'FLUSHALL', 'eviction', 'SIGSTOP', 'lost replies'] as const),
  ...(['planned failover', 'crash failover', 'two masters', 'slot migration'] as const),
  ...(['SQL restart', 'lost COMMIT replies', 'app killed', 'app paused', 'skewed clocks'] as const),
];

export interface Stage {
  redis: Topology;
  sql: SqlServer;
  network: Network;
  fleet: Fleet;
}

export interface Fault {
  name: (typeof FAULT_NAMES)[number];
  /** Redis may forget acknowledged writes. */
  forgets?: boolean;
  /** For a while, two masters may take writes, and then a cache can be stale. */
  splits?: boolean;
  /** A process loses its memory, which would hide a leak from a soak. */
  restartsApp?: boolean;
  /** Breaks something and mends it. It may resolve to a few words on what it did. */
  inject(random: Random): Promise<string | void>;
}

async function infoNumber(server: RedisServer, field: string) {
  return Number(new RegExp(`^${field}:(\\d+)`, 'm').exec((await server.command('INFO')) as string)![1]);
}

export const usedMemory = (server: RedisServer) => infoNumber(server, 'used_memory');

/** For a second, drops the connections of matching requests in place of their replies. */
async function loseReplies(proxies: Proxy[], pattern: RegExp) {
  let lost = 0;
  for (let round = 0; round < 8; round++) {
    for (const proxy of proxies) void proxy.loseReply(pattern).then(() => lost++);
    await sleep(125);
  }
  for (const proxy of proxies) proxy.disarm();
  return `${lost} lost`;
}

export function redisFaults({ redis, network }: Stage): Fault[] {
  const onMaster = (inject: (master: RedisServer) => Promise<string | void>) => async (random: Random) =>
    inject(random.pick(await redis.masters()));
  return [
    {
      name: 'kill -9',
      forgets: true,
      inject: onMaster(async (master) => {
        await master.kill();
        await sleep(800);
        await master.restart();
      }),
    },
    {
      name: 'old snapshot',
      forgets: true,
      inject: onMaster(async (master) => {
        const snapshot = await master.snapshot();
        await sleep(1200);
        await master.restart(snapshot);
      }),
    },
    {
      name: 'FLUSHALL',
      forgets: true,
      inject: onMaster(async (master) => void (await master.command('FLUSHALL'))),
    },
    {
      name: 'eviction',
      forgets: true,
      inject: onMaster(async (master) => {
        const before = await infoNumber(master, 'evicted_keys');
        const evicted = async () => (await infoNumber(master, 'evicted_keys')) - before;
        // Tightened by steps, so that some keys go while others stay.
        let limit = await usedMemory(master);
        for (let step = 0; step < 12 && (await evicted()) < 20; step++) {
          await master.command('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-random', 'maxmemory', limit);
          limit = Math.floor(limit * 0.95);
          await sleep(25);
        }
        await sleep(300);
        await master.command('CONFIG', 'SET', 'maxmemory', 0);
        return `${await evicted()} keys`;
      }),
    },
    {
      name: 'SIGSTOP',
      // Long enough for a replica to take over.
      forgets: redis.servers.length > 1,
      splits: redis.servers.length > 1,
      inject: onMaster(async (master) => {
        master.freeze();
        await sleep(FREEZE_MS);
        master.thaw();
      }),
    },
    {
      name: 'lost replies',
      inject: () => loseReplies(network.redis, /\r\n(eval|evalsha|h?incr|h?incrby|set)\r\n/i),
    },
    ...(redis instanceof SentinelGroup ? sentinelFaults(redis, network) : []),
    ...(redis instanceof RedisCluster ? clusterFaults(redis) : []),
  ];
}

function sentinelFaults(group: SentinelGroup, network: Network): Fault[] {
  return [
    // The old master takes writes until the schedule settles the group.
    {
      name: 'planned failover',
      forgets: true,
      splits: true,
      inject: () => group.failOver().then(() => sleep(1500)),
    },
    { name: 'crash failover', forgets: true, inject: () => group.crashMaster() },
    {
      name: 'two masters',
      forgets: true,
      splits: true,
      // One process does not hear of the failover, and goes on with the old master.
      async inject(random) {
        const deaf = random.pick(network.sentinels);
        deaf.silence();
        await group.failOver();
        await sleep(2000);
        deaf.restore();
        // The split ends when that process has reached the new master and repeated its invalidations.
        await group.settle();
        await sleep(1000);
      },
    },
  ];
}

function clusterFaults(cluster: RedisCluster): Fault[] {
  const onBusySlot = (inject: (slot: number) => Promise<void>) => async (random: Random) => {
    const master = random.pick(await cluster.masters());
    const keys = ((await master.command('KEYS', '*')) as string[]).sort();
    const slot = Number(await master.command('CLUSTER', 'KEYSLOT', random.pick([...keys, 'none'])));
    await inject(slot);
    return `slot ${slot}`;
  };
  return [
    // The master pauses its clients until the replica has caught up, so nothing is forgotten.
    { name: 'planned failover', inject: onBusySlot((slot) => cluster.failOver(slot)) },
    {
      name: 'crash failover',
      forgets: true,
      inject: onBusySlot((slot) => cluster.failOver(slot, { crash: true })),
    },
    {
      name: 'slot migration',
      inject: onBusySlot(async (slot) => {
        const finish = await cluster.beginMove(slot);
        await sleep(1000);
        await finish();
      }),
    },
  ];
}

export function hostFaults({ sql, network, fleet }: Stage): Fault[] {
  return [
    { name: 'SQL restart', inject: () => sql.restart() },
    { name: 'lost COMMIT replies', inject: () => loseReplies([network.sql], /(?<!READ )COMMIT|WITH step0/) },
    { name: 'app killed', restartsApp: true, inject: (random) => fleet.replace(random.pick(fleet.members)) },
    {
      name: 'app paused',
      async inject(random) {
        const member = random.pick(fleet.members);
        member.signal('SIGSTOP');
        await sleep(LEASE_MS + 700);
        member.signal('SIGCONT');
        return `process ${member.id}`;
      },
    },
    {
      name: 'skewed clocks',
      async inject(random) {
        const skews = fleet.members.map(() =>
          random.pick([-25 * HOUR_MS, -180_000, -1000, 1000, 180_000, 25 * HOUR_MS]),
        );
        await Promise.all(fleet.members.map((member, at) => member.call('skewClock', skews[at])));
        return `${skews.map((ms) => ms / 1000).join(', ')} s`;
      },
    },
  ];
}
