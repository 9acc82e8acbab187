import type { Batcher } from '../redis/batcher.js';
import type { KeySpace } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Script } from '../redis/script.js';

export interface Increment {
  readonly id: string;
  readonly lane: number;
  readonly amount: number;
  readonly visitor: string | undefined;
}

interface IncrementScript<Call, Status> {
  readonly counter: string;
  readonly script: Script;
  /** The key in each lane that takes the amounts. */
  readonly target: KeySpace;
  readonly visitorWindowMs: number;
  /** Sees each entry of a batch, with the number of calls that share it. */
  readonly observe?: (call: Call, calls: number) => void;
  /** Decides a call that was neither counted nor a repeat. */
  readonly onRefusal: (status: Status, call: Call) => Promise<boolean>;
}

// The id's length keeps ('a', 'b:c') apart from ('a:b', 'c').
const visitOf = (id: string, visitor: string): string => `${id.length}:${id}:${visitor}`;

/** Batches increments, with one entry for each distinct id, or id and visitor. */
export function incrementBatcher<Call extends Increment, Refusal extends string>(
  redis: RedisLayer,
  { counter, script, target, visitorWindowMs, observe, onRefusal }: IncrementScript<Call, Refusal>,
): Batcher<Call, boolean, Refusal | 'counted' | 'repeat'> {
  const visits = redis.keys('counter', counter, 'visit');
  return redis.batcher({
    script,
    effect: 'once',
    // No id holds NUL.
    mergeBy: ({ id, visitor }) => (visitor === undefined ? id : `${id}\0${visitor}`),
    encode(call, { keys, args }, merged) {
      const { id, lane, visitor } = call;
      keys.push(target.key(lane));
      if (visitor === undefined) {
        let amount = 0;
        for (const one of merged) amount += one.amount;
        args.push(id, amount, '');
        observe?.(call, merged.length);
      } else {
        keys.push(visits.key(lane, visitOf(id, visitor)));
        args.push(id, call.amount, visitorWindowMs);
      }
    },
    decode(status, call, position) {
      if (status === 'counted') return position === 0 || call.visitor === undefined;
      // The caller's promise adopts this one.
      return status === 'repeat' ? false : (onRefusal(status, call) as unknown as boolean);
    },
  });
}
