import { ScriptFailedError } from '../core/errors.js';
import type { Handler } from '../redis/batch.js';
import type { Batcher } from '../redis/batcher.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Effect, Request } from '../redis/script.js';
import type { Bucket, Charge, Place } from './bucket.js';
import { CHARGE, REFUND, RESET } from './lua/generated.js';
import { resultOf, type Verdict } from './verdict.js';

/** `look` charges nothing, `take` charges, and `hold` charges so that a refund is possible. */
export type Mode = 'look' | 'take' | 'hold';

type Outcome = [remaining: number, resetMs: number, waitMs: number, mark?: number];
type Reply = number | Outcome[] | Error;
type Charges = readonly Charge[];

/** The counts in Redis. */
export class RedisCounts {
  private readonly charges: Record<Mode, Batcher<Charges, Verdict[], Reply[]>>;
  private readonly refunds: Batcher<Verdict, void>;
  private readonly resets: Batcher<string[], void>;

  /** Refunds and resets publish their keys on `channel`. */
  constructor(redis: RedisLayer, channel: string) {
    this.charges = {
      look: chargeBatcher(redis, 'look', 'read'),
      take: chargeBatcher(redis, 'take', 'once'),
      hold: chargeBatcher(redis, 'hold', 'once'),
    };
    const freeing = {
      effect: 'once' as const,
      preamble: ({ args }: Request) => void args.push(channel),
      decode: (): void => undefined,
    };
    this.refunds = redis.batcher({
      ...freeing,
      script: REFUND,
      encode({ charge, mark }: Verdict, { keys, args }) {
        keys.push(charge.key);
        args.push(charge.rule.json, mark!);
      },
    });
    this.resets = redis.batcher({
      ...freeing,
      script: RESET,
      encode: (both: string[], { keys }) => void keys.push(...both),
    });
  }

  /** The charges are all in one lane, and each has a key of its own. */
  charge<Next>(
    charges: Charges,
    mode: Mode,
    onResult: Handler<Verdict[], Next>,
    onError: Handler<unknown, Next>,
  ): Promise<Next> {
    return this.charges[mode].run(charges[0]!.lane, charges, onResult, onError);
  }

  refund(held: Verdict): Promise<void> {
    return this.refunds.run(held.charge.lane, held);
  }

  reset(bucket: Bucket, place: Place): Promise<void> {
    return this.resets.run(place.lane, [place.key, bucket.blockKey(place)]);
  }
}

function chargeBatcher(redis: RedisLayer, mode: Mode, effect: Effect): Batcher<Charges, Verdict[], Reply[]> {
  return redis.batcher({
    script: CHARGE,
    effect,
    weigh: (charges: Charges) => charges.length,
    mergeBy: rulesOf,
    preamble: ({ args }) => void args.push(mode),
    encode(first, { keys, args }, calls) {
      args.push(rulesOf(first), calls.length);
      for (const charges of calls) {
        for (const charge of charges) {
          keys.push(charge.key);
          if (charge.rule.bucket.blockMs > 0) keys.push(charge.rule.bucket.blockKey(charge));
        }
      }
    },
    decode: (replies: Reply[], charges, position) => decode(replies[position]!, charges),
  });
}

function rulesOf(charges: Charges): string {
  return charges.length === 1 ? charges[0]!.rule.json : charges.map(({ rule }) => rule.json).join();
}

function decode(reply: Reply, charges: Charges): Verdict[] {
  if (typeof reply === 'number') {
    const charge = charges[0]!;
    const base = charge.rule.bucket.windowMs + 1;
    const remaining = Math.floor(reply / base);
    return [{ charge, result: resultOf(charge, remaining, reply - remaining * base, 0), mark: undefined }];
  }
  if (reply instanceof Error) throw new ScriptFailedError(CHARGE.name, reply);
  return reply.map(([remaining, resetMs, waitMs, mark], at) => {
    const charge = charges[at]!;
    return { charge, result: resultOf(charge, remaining, resetMs, waitMs), mark };
  });
}
