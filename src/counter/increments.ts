import type { Script } from '../redis/script.js';
import { ALL_SHARDS, type HotIds, type Shards } from './shards.js';

export interface Increment {
  readonly id: string;
  readonly shard: number;
  readonly amount: number;
  readonly visitor: string | undefined;
}

interface IncrementScript<Call> {
  readonly script: Script;
  /** The kind of key that takes the amounts. */
  readonly target: string;
  readonly visitorWindowMs: number;
  readonly hotIds?: HotIds;
  /** Decides a call whose shard must be flushed first. */
  readonly onStale?: (call: Call) => Promise<boolean>;
}

const SHARD_NAMES = ALL_SHARDS.map(String);

// The id's length keeps ('a', 'b:c') apart from ('a:b', 'c').
const visitOf = (id: string, visitor: string): string => `${id.length}:${id}:${visitor}`;

/** Batches increments: one entry for each visit, and one for all the other increments of a shard. */
export function incrementScript<Call extends Increment>(
  shards: Shards,
  { script, target, visitorWindowMs, hotIds, onStale }: IncrementScript<Call>,
): (call: Call) => Promise<boolean> {
  const [targetKey, visitKey] = [shards.keys(target), shards.keys('visit')];
  return shards.script<Call, boolean | Promise<boolean>, string>({
    script,
    effect: 'once',
    mergeBy: ({ id, shard, visitor }) => (visitor === undefined ? SHARD_NAMES[shard]! : visitOf(id, visitor)),
    encode({ id, shard, amount, visitor }, { keys, args }, merged) {
      keys.push(targetKey(shard));
      if (visitor === undefined) {
        args.push(packAmounts(merged, hotIds), '');
      } else {
        keys.push(visitKey(shard, visitOf(id, visitor)));
        args.push(pack(id, amount), visitorWindowMs);
      }
    },
    decode(status, call, position) {
      if (status === 'counted') return position === 0 || call.visitor === undefined;
      return status === 'stale' && onStale!(call);
    },
  });
}

// One argument costs far less than many. No id holds NUL.
const pack = (id: string, amount: number): string => `${id}\0${amount}\0`;

function packAmounts(increments: readonly Increment[], hotIds: HotIds | undefined): string {
  const sums = new Map<string, { amount: number; calls: number }>();
  for (const { id, amount } of increments) {
    const sum = sums.get(id);
    if (sum) {
      sum.amount += amount;
      sum.calls++;
    } else sums.set(id, { amount, calls: 1 });
  }
  let packed = '';
  for (const [id, { amount, calls }] of sums) {
    packed += pack(id, amount);
    hotIds?.observe(id, increments[0]!.shard, calls);
  }
  return packed;
}
