import { isOutage } from '../../core/errors.js';
import { backgroundFailed } from '../../core/events.js';
import type { RedisLayer } from '../../redis/redis-layer.js';
import type { InventoryKeys } from '../keys.js';
import type { Move, Posting, Stamp, Verdict } from '../ledger.js';
import { ADMIT, SETTLE } from '../lua/generated.js';
import { movesForLua, postingOperation, trials, type Calls, type Stale } from '../scripts.js';
import { asNotApplied, type Copies } from './copies.js';

/** A posting that Redis has admitted, and keeps units for until it is settled. */
export interface Hold {
  readonly posting: Posting;
  readonly stamp: Stamp;
}

/** `refused` is a rollback because the store did not agree with the copies. */
export type Ending = 'committed' | 'rolledBack' | 'refused';

/** The moves of a hold, with the buyer only where the units count toward a cap. */
export function countedMoves({ posting, stamp }: Hold): Move[] {
  return posting.moves.map((move, at) =>
    move.buyer === undefined || move.followUp || stamp.terms[at]![1] !== null
      ? move
      : { ...move, buyer: undefined },
  );
}

function areAlike(a: Hold, b: Hold): boolean {
  return a.stamp === b.stamp && a.posting.shape !== undefined && a.posting.shape === b.posting.shape;
}

/** Keeps from the store the postings that it would refuse. */
export class Gate {
  private readonly admissions: Calls<Posting, Verdict | Stale>;
  private readonly trials: Calls<Posting, Verdict | Stale>;
  private readonly settlements: Calls<{ holds: Hold[]; ending: Ending }, unknown>;

  constructor(
    redis: RedisLayer,
    private readonly keys: InventoryKeys,
    private readonly copies: Copies,
    holdMs: number,
  ) {
    this.trials = trials(redis, keys);
    this.admissions = redis.batcher({
      ...postingOperation(keys),
      script: ADMIT,
      preamble: (request) => void request.args.push(holdMs),
    });
    this.settlements = redis.batcher({
      script: SETTLE,
      effect: 'once',
      weigh: ({ holds }) => holds[0]!.posting.moves.length || 1,
      encode: ({ holds, ending }, request) => {
        const moves = countedMoves(holds[0]!);
        // A committed mark stays, and sends a prompt retry to its entry before it can hold any units.
        const marks = ending === 'committed' ? [] : holds.flatMap(({ posting }) => this.marksOf(posting));
        keys.pushAccounts(moves, request.keys);
        request.keys.push(...marks);
        request.args.push(
          JSON.stringify(movesForLua(moves)),
          holds.length,
          holds[0]!.stamp.at,
          marks.length,
          ending,
        );
      },
      decode: () => undefined,
    });
  }

  admit(posting: Posting): Promise<Verdict> {
    return this.onFreshCopies(this.admissions, posting);
  }

  judge(posting: Posting): Promise<Verdict> {
    return this.onFreshCopies(this.trials, posting);
  }

  private async onFreshCopies(calls: Calls<Posting, Verdict | Stale>, posting: Posting): Promise<Verdict> {
    let [attempt, since] = [posting, 0];
    for (;;) {
      const verdict = await calls.run(this.keys.lane, attempt).catch(asNotApplied);
      if (verdict !== 'stale' && verdict !== 'stale-buyer') return verdict;
      since ||= performance.now();
      await Promise.all(
        posting.moves.map(({ sku, buyer }) => this.copies.read(sku, verdict === 'stale' ? undefined : buyer)),
      );
      // Without this, one copy could go stale while another loads, time after time.
      attempt = { ...posting, shape: undefined, waitedMs: Math.ceil(performance.now() - since) };
    }
  }

  /** Never rejects: the store has decided, and a hold that is not settled runs out. */
  async settle(holds: Hold[], ending: Ending): Promise<void> {
    // Calls that were admitted as one are next to each other, and are settled as one.
    const alike: Hold[][] = [];
    for (const hold of holds) {
      const group = alike.at(-1);
      if (group && areAlike(group[0]!, hold)) group.push(hold);
      else alike.push([hold]);
    }
    try {
      await Promise.all(alike.map((group) => this.settlements.run(this.keys.lane, { holds: group, ending })));
    } catch (error) {
      if (!isOutage(error)) backgroundFailed({ task: 'Settling stock', error });
    }
  }

  private marksOf({ added, revised }: Posting): string[] {
    const marks = added ? [this.keys.entry(added.id)] : [];
    return revised ? [...marks, this.keys.entry(revised.id, revised.entry.revision)] : marks;
  }
}
