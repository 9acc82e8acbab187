import { scratchDatabase } from '../../scripts/servers/scratch-database.js';
import type { SqlServer } from '../../scripts/servers/sql.js';
import type { Topology } from '../../scripts/servers/topology.js';
import { prepare, readSql, strandedUnits } from './audit.js';
import { CHECKS } from './checks.js';
import type { Evidence } from './evidence.js';
import type { Fault } from './faults.js';
import { Fleet } from './fleet.js';
import { now, readHistory } from './history.js';
import { TIMEOUT } from './kit.js';
import { watchMemory } from './memory.js';
import { openNetwork } from './network.js';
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

/** One seed, on a new Redis and a new database. Its times count from the start of the load. */
export async function runSeed({ seed, durationMs, recipes, soak, only, folder, sql, startRedis }: Run) {
  const [redis, database] = await Promise.all([startRedis(), scratchDatabase(sql.url)]);
  const network = await openNetwork(redis, database.url);
  const skus = Math.ceil(durationMs / 1000) + 10;
  const initialStock = new Map(
    Array.from({ length: skus }, (_, second) => [scarceSku(second), SCARCE_STOCK]),
  );
  initialStock.set(AMPLE_SKU, AMPLE_STOCK);

  const direct = { prefix: 'drill', address: redis.address, database: database.url, recipes };
  const fleet = new Fleet({ ...direct, database: network.sql.url, timeout: TIMEOUT, seed, folder, skus });
  const stage = { redis, sql, network, fleet };
  const allowed = ({ name, forgets, restartsApp }: Fault) =>
    only.length > 0 ? only.includes(name) : !(soak && (forgets || restartsApp));

  try {
    await prepare(direct, initialStock);
    await fleet.start(network.addresses);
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
    network.close();
    await redis.stop();
  }
}

export type Outcome = Awaited<ReturnType<typeof runSeed>>;
