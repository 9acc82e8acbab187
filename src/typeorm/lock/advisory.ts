import { createHash } from 'node:crypto';

/** How many transactions can share one lock on MySQL, which has only exclusive named locks. */
const MYSQL_SLOTS = 32;

/**
 * One lock in the database, as SQL. Its name comes from the key alone: processes that share a database must
 * exclude each other even when their Redis or their prefix differs. Every release must make the same names.
 */
export interface AdvisoryLock {
  /** Conditions that never block. The lock is taken once each has been true, in order. */
  readonly steps: string[];
  /** Expressions that take and give back the same lock for the session. */
  readonly pin?: string;
  readonly unpin: string;
}

function digest(...parts: string[]): Buffer {
  return createHash('sha256')
    .update(['nestjs-redis-toolkit:lock', ...parts].join('\0'))
    .digest();
}

/** A transaction-level lock, which ends with its transaction even behind a pooler. */
export function postgresLock(key: string, shared: boolean): AdvisoryLock {
  const call = (name: string): string =>
    `pg_${name}${shared ? '_shared' : ''}('${digest(key).readBigInt64BE().toString()}'::bigint)`;
  return {
    steps: [call('try_advisory_xact_lock')],
    pin: call('advisory_lock'),
    unpin: call('advisory_unlock'),
  };
}

/** A writer keeps the gate and waits until all slots are free. A reader passes the gate to take a slot. */
export function mysqlLock(key: string, shared: boolean, database: string): AdvisoryLock {
  // Names are shared by all of a server's databases.
  const name = `rt:${digest(database, key).toString('hex', 0, 12)}`;
  const slots = Array.from({ length: MYSQL_SLOTS }, (_, slot) => `'${name}:${slot}'`);
  const [enter, leave] = [`GET_LOCK('${name}', 0)`, `RELEASE_LOCK('${name}')`];
  if (!shared) {
    return { steps: [enter, slots.map((slot) => `IS_FREE_LOCK(${slot})`).join(' AND ')], unpin: leave };
  }
  return {
    steps: [enter, slots.map((slot) => `GET_LOCK(${slot}, 0)`).join(' OR '), leave],
    unpin: [leave, ...slots.map((slot) => `RELEASE_LOCK(${slot})`)].join(', '),
  };
}

/** An expression that runs steps until one is not true, and gives the number that were. */
export function countSteps(steps: string[]): string {
  return `CASE ${steps.map((step, at) => `WHEN (${step}) IS NOT TRUE THEN ${at}`).join(' ')} ELSE ${steps.length} END`;
}
