import { RedisCluster } from '../../scripts/servers/cluster.js';
import type { Installed } from '../../scripts/servers/programs.js';
import type { Security } from '../../scripts/servers/security.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { startSingle } from '../../scripts/servers/single.js';
import type { Topology } from '../../scripts/servers/topology.js';

export const TOPOLOGIES: {
  name: string;
  start(program?: Installed, security?: Security): Promise<Topology>;
}[] = [
  { name: 'one server', start: startSingle },
  { name: 'a Cluster', start: (program, security) => RedisCluster.start({ program, security }) },
  { name: 'Sentinel', start: (program, security) => SentinelGroup.start(program, security) },
];

/** Starts servers for all the tests of the enclosing `describe`. */
export function forSuite<Servers extends { stop(): Promise<void> }>(start: () => Promise<Servers>) {
  let servers: Servers | undefined;
  // The first run also downloads them.
  beforeAll(async () => void (servers = await start()), 600_000);
  afterAll(() => servers?.stop());
  return () => servers!;
}
