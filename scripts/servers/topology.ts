import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster, Redis, type NatMap, type RedisOptions } from 'ioredis';
import type { RedisServer } from './redis.js';

/** How to reach a Redis of any shape, as plain data that can be passed to another process. */
export interface Address {
  readonly options: RedisOptions;
  /** The ports of a Cluster's nodes. */
  readonly cluster?: number[];
  /** Where to connect instead, for the servers that a Cluster or a Sentinel names. */
  readonly natMap?: NatMap;
}

/** Private servers that act as one Redis. */
export interface Topology {
  readonly address: Address;
  readonly servers: RedisServer[];
  /** The servers that take writes now. */
  masters(): Promise<RedisServer[]>;
  /** Waits until no failover is under way, and every replica is in sync. */
  settle(): Promise<void>;
  stop(): Promise<void>;
}

/** A client as an app would make it. It connects on first use. */
export function clientOf({ options, cluster, natMap }: Address): Redis | Cluster {
  const nodes = cluster?.map((port) => ({ host: '127.0.0.1', port }));
  return nodes
    ? new Cluster(nodes, { lazyConnect: true, natMap, redisOptions: options })
    : new Redis({ ...options, lazyConnect: true, natMap });
}

/** Polls until `check` is true. An error counts as not yet. */
export async function until(what: string, check: () => Promise<boolean>): Promise<void> {
  const limit = Date.now() + 60_000;
  while (!(await check().catch(() => false))) {
    if (Date.now() > limit) throw new Error(`Gave up waiting until ${what}`);
    await sleep(25);
  }
}

export async function isMaster(server: RedisServer): Promise<boolean> {
  return ((await server.command('ROLE')) as [string])[0] === 'master';
}

export async function isInSync(replica: RedisServer): Promise<boolean> {
  return ((await replica.command('INFO', 'replication')) as string).includes('master_link_status:up');
}

/** Settings that make a new replica usable at once. */
export const QUICK_SYNC = ['--repl-diskless-sync-delay', '0'];
