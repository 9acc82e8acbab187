import type { RedisLayer } from '../../redis/redis-layer.js';
import type { InventoryKeys } from '../keys.js';
import type { Posting, Verdict } from '../ledger.js';
import { ADMIT } from '../lua/generated.js';
import { postingOperation, trials, type Stale } from '../posting-operation.js';
import type { Calls } from '../scripts.js';
import { asNotApplied, type Copies } from './copies.js';
import { HOLDS_PER_BATCH } from './hold.js';

/** Keeps from the store the postings that it would refuse. */
export class Gate {
  private readonly admissions: Calls<Posting, Verdict | Stale>;
  private readonly trials: Calls<Posting, Verdict | Stale>;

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
      batchSize: HOLDS_PER_BATCH,
      preamble: (request) => void request.args.push(holdMs),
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
      const verdict = await calls.run<Verdict | Stale>(this.keys.lane, attempt, undefined, asNotApplied);
      if (verdict !== 'stale' && verdict !== 'stale-buyer') return verdict;
      since ||= performance.now();
      await Promise.all(
        posting.moves.map(({ sku, buyer }) =>
          this.copies.refresh(sku, verdict === 'stale' ? undefined : buyer),
        ),
      );
      // Without this, one copy could go stale while another loads, time after time.
      attempt = { ...posting, shape: undefined, waitedMs: Math.ceil(performance.now() - since) };
    }
  }
}
