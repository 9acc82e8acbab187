import type { Installed } from './programs.js';
import { redisProgram, RedisServer } from './redis.js';
import { clientOptions, type Security } from './security.js';
import { freePort } from './server-process.js';
import { isInSync, isMaster, QUICK_SYNC, until, type Address, type Topology } from './topology.js';

const MASTERS = 3;
const SLOTS = 16_384;

type SlotRange = [first: number, last: number, ...nodes: [host: string, port: number][]];

const idOf = (server: RedisServer): Promise<string> => server.command('CLUSTER', 'MYID') as Promise<string>;

/** Three masters, each with a replica if asked. */
export class RedisCluster implements Topology {
  readonly address: Address;

  private constructor(
    readonly servers: RedisServer[],
    security: Security,
  ) {
    this.address = { options: clientOptions(security), cluster: servers.map(({ port }) => port) };
  }

  static async start({
    replicas = false,
    program = redisProgram(),
    security = {},
  }: { replicas?: boolean; program?: Installed; security?: Security } = {}): Promise<RedisCluster> {
    const servers: RedisServer[] = [];
    const buses: number[] = [];
    while (servers.length < MASTERS * (replicas ? 2 : 1)) {
      buses.push(await freePort());
      const settings = [
        '--cluster-enabled',
        'yes',
        '--cluster-port',
        String(buses.at(-1)),
        '--cluster-node-timeout',
        '2000',
      ];
      servers.push(await RedisServer.start([...settings, ...QUICK_SYNC], program, security));
    }
    for (const [at, server] of servers.entries()) {
      await server.command('CLUSTER', 'SET-CONFIG-EPOCH', at + 1);
      const [first, next] = [at, at + 1].map((share) => Math.round((share * SLOTS) / MASTERS)) as [
        number,
        number,
      ];
      if (at < MASTERS) await server.command('CLUSTER', 'ADDSLOTSRANGE', first, next - 1);
      for (let other = 0; other < at; other++)
        await server.command('CLUSTER', 'MEET', '127.0.0.1', servers[other]!.port, buses[other]!);
    }
    for (const [at, replica] of servers.slice(MASTERS).entries()) {
      const master = await idOf(servers[at]!);
      await until(
        'the replica knows its master',
        async () => (await replica.command('CLUSTER', 'REPLICATE', master)) === 'OK',
      );
    }
    const cluster = new RedisCluster(servers, security);
    await cluster.settle();
    return cluster;
  }

  async settle(): Promise<void> {
    for (const server of this.servers) {
      await until('the Cluster is up', async () => {
        const info = (await server.command('CLUSTER', 'INFO')) as string;
        const suspects = ((await server.command('CLUSTER', 'NODES')) as string).includes(',fail');
        return (
          info.includes('cluster_state:ok') && !suspects && ((await isMaster(server)) || isInSync(server))
        );
      });
    }
  }

  async masters(): Promise<RedisServer[]> {
    const roles = await Promise.all(this.servers.map(isMaster));
    return this.servers.filter((_, at) => roles[at]);
  }

  async masterOf(slot: number): Promise<RedisServer> {
    const ranges = (await this.servers[0]!.command('CLUSTER', 'SLOTS')) as SlotRange[];
    const [, , master] = ranges.find(([first, last]) => first <= slot && slot <= last)!;
    return this.servers.find(({ port }) => port === master![1])!;
  }

  /** Starts to move a slot to another master, with half of its keys. The returned function finishes. */
  async beginMove(slot: number): Promise<() => Promise<void>> {
    const from = await this.masterOf(slot);
    const masters = (await this.masters()).filter((server) => server !== from);
    const to = masters[0]!;
    await to.command('CLUSTER', 'SETSLOT', slot, 'IMPORTING', await idOf(from));
    await from.command('CLUSTER', 'SETSLOT', slot, 'MIGRATING', await idOf(to));
    const move = async (count: number): Promise<boolean> => {
      const keys = (await from.command('CLUSTER', 'GETKEYSINSLOT', slot, count)) as string[];
      if (keys.length > 0)
        await from.command('MIGRATE', '127.0.0.1', to.port, '', 0, 10_000, 'REPLACE', 'KEYS', ...keys);
      return keys.length === 0;
    };
    await move(Number(await from.command('CLUSTER', 'COUNTKEYSINSLOT', slot)) >> 1);
    return async () => {
      await until('the slot is empty', () => move(10_000));
      for (const server of [to, from, ...masters.slice(1)])
        await server.command('CLUSTER', 'SETSLOT', slot, 'NODE', await idOf(to));
    };
  }

  /** Promotes the replica of a slot's master: planned, or after killing the master, which then returns empty. */
  async failOver(slot: number, { crash = false } = {}): Promise<void> {
    const old = await this.masterOf(slot);
    const port = Number(
      /slave0:.*?port=(\d+)/.exec((await old.command('INFO', 'replication')) as string)![1],
    );
    const replica = this.servers.find((server) => server.port === port)!;
    if (crash) await old.kill();
    await replica.command('CLUSTER', 'FAILOVER', ...(crash ? ['TAKEOVER'] : []));
    await until('the replica is promoted', () => isMaster(replica));
    if (crash) await old.restart();
    await until('the old master follows', () => isInSync(old));
    await this.settle();
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }
}
