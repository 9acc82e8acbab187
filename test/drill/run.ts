import { scratchDatabase } from '../../scripts/servers/scratch-database.js';
import type { SqlServer } from '../../scripts/servers/sql.js';
import type { Address, Topology } from '../../scripts/servers/topology.js';
import { openProxy } from '../support/open-proxy.js';
import { prepare, readSql, strandedUnits } from './audit.js';
import { CHECKS } from './checks.js';
import type { Evidence } from './evidence.js';
import type { Fault } from './faults.js';
import { Fleet } from './fleet.js';
import { now, readHistory } from './history.js';
import { TIMEOUT } from './kit.js';
import { watchMemory } from './memory.js';
import { injectFaults } from './schedule.js';
import { AMPLE_SKU, AMPLE_STOCK, SCARCE_STOCK, scarceSku } from './workload.js';

export interface Run {
  seed: number;
  durationMs: number;
  recipes: boolean;
  soak: boolean;
  /** Only these faults, if any are named. */
  only: string[];
  /** Where the history is written. */
  folder: string;
  sql: SqlServer;
  startRedis(): Promise<Topology>;
}

/** The address by which each server is reached through its own proxy, also when a Cluster or a Sentinel names it. */
function through({ address, servers }: Topology, proxies: { url: string }[]): Address {
  const ports = new Map(servers.map(({ port }, at) => [port, Number(new URL(proxies[at]!.url).port)]));
  const { options, cluster } = address;
  return {
    options: options.port ? { ...options, port: ports.get(options.port) } : options,
    cluster: cluster?.map((port) => ports.get(port)!),
    natMap: Object.fromEntries(
      [...ports].map(([from, port]) => [`127.0.0.1:${from}`, { host: '127.0.0.1', port }]),
    ),
  };
}

/** One seed, on a new Redis and a new database. Its times count from the start of the load. */
export async function runSeed({ seed, durationMs, recipes, soak, only, folder, sql, startRedis }: Run) {
  const [redis, database] = await Promise.all([startRedis(), scratchDatabase(sql.url)]);
  const redisProxies = await Promise.all(redis.servers.map(({ url }) => openProxy(url)));
  const sqlProxy = await openProxy(database.url);
  const skus = Math.ceil(durationMs / 1000) + 10;
  const initialStock = new Map(
    Array.from({ length: skus }, (_, second) => [scarceSku(second), SCARCE_STOCK]),
  );
  initialStock.set(AMPLE_SKU, AMPLE_STOCK);

  const direct = { prefix: 'drill', address: redis.address, database: database.url, recipes };
  const proxied = { address: through(redis, redisProxies), database: sqlProxy.url };
  const fleet = new Fleet({ ...direct, ...proxied, timeout: TIMEOUT, seed, folder, skus });
  const stage = { redis, redisProxies, sql, sqlProxy, fleet };
  const allowed = ({ name, forgets, restartsApp }: Fault) =>
    only.length > 0 ? only.includes(name) : !(soak && (forgets || restartsApp));

  try {
    await prepare(direct, initialStock);
    await fleet.start();
    const end = fleet.origin + durationMs;
    const [faults, growth] = await Promise.all([
      injectFaults(stage, seed, end, allowed),
      soak && watchMemory(stage, end),
    ]);
    const stalled = await fleet.stalled();
    const terminatedAt = now() - fleet.origin;
    const badExits = await fleet.terminate();
    await fleet.stop();

    const calls = await readHistory(folder);
    for (const span of [...calls, ...faults]) {
      span.start -= fleet.origin;
      if (span.end) span.end -= fleet.origin;
    }
    const stored = await readSql(direct, calls);
    const evidence: Evidence = {
      calls,
      faults,
      killed: fleet.killed,
      stalled,
      terminatedAt,
      badExits,
      initialStock,
      ...stored,
    };
    const violations: Record<string, string[]> = {
      ...Object.fromEntries(Object.entries(CHECKS).map(([name, check]) => [name, check(evidence)])),
      'No unit is stranded or made up': await strandedUnits(direct, evidence),
      ...(growth && { 'Memory stays flat': growth }),
    };
    await database.stop();
    return { calls, faults, violations };
  } finally {
    await fleet.stop();
    for (const proxy of [...redisProxies, sqlProxy]) proxy.close();
    await redis.stop();
  }
}

export type Outcome = Awaited<ReturnType<typeof runSeed>>;
