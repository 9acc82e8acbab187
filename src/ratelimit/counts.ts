import { Inject, Injectable } from '@nestjs/common';
import { isOutage } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';
import type { Handler } from '../redis/batch.js';
import { RedisLayer } from '../redis/redis-layer.js';
import type { Bucket, Charge, Place } from './bucket.js';
import { LocalCounts } from './local-counts.js';
import { callRefused } from './ratelimit.events.js';
import { RedisCounts, type Mode } from './redis-counts.js';
import { Refusals } from './refusals.js';
import { decisive, isRefusal, type Verdict } from './verdict.js';

/** Decides calls: from memory when they are known to be refused, else in Redis, else by the outage rule. */
@Injectable()
export class Counts {
  private readonly redis: RedisCounts;
  private readonly refusals: Refusals;
  private readonly local = new LocalCounts();

  constructor(@Inject(RedisLayer) redis: RedisLayer) {
    const channel = redis.channel('ratelimit', 'freed');
    this.redis = new RedisCounts(redis, channel);
    this.refusals = new Refusals(redis, channel);
  }

  /** Charges all or none. `finish` gets a verdict for each count, or else those that refused. */
  consume<Result>(charges: readonly Charge[], finish: Handler<Verdict[], Result>): Promise<Result> {
    const distinct = charges.length === 1 ? charges : mergeByKey(charges);
    const known = this.refusals.recall(distinct);
    if (known) return Promise.resolve(announce(known, 'memory')).then(finish);
    if (distinct.length === 1) return this.inLane(distinct, 'take', finish);
    return this.acrossLanes(byLane(distinct)).then(finish);
  }

  async peek(charges: readonly Charge[]): Promise<Verdict[]> {
    return (await Promise.all(byLane(charges).map((lane) => this.inLane(lane, 'look', asTheyAre)))).flat();
  }

  /** Resolves to whether Redis confirmed it. */
  async reset(bucket: Bucket, place: Place): Promise<boolean> {
    try {
      await this.redis.reset(bucket, place);
      return true;
    } catch (error) {
      if (isOutage(error)) return false;
      throw error;
    } finally {
      this.local.reset(place.key);
      this.refusals.forget(place.key);
    }
  }

  private inLane<Result>(
    charges: readonly Charge[],
    mode: Mode,
    finish: Handler<Verdict[], Result>,
  ): Promise<Result> {
    const { version } = this.refusals;
    return this.redis.charge(
      charges,
      mode,
      (verdicts) => {
        if (mode === 'look' || !verdicts.some(isRefusal)) return finish(verdicts);
        const refused = verdicts.filter(isRefusal);
        for (const verdict of refused) this.refusals.remember(verdict, version);
        return finish(announce(refused, 'redis'));
      },
      (error) => {
        if (!isOutage(error)) throw error;
        const verdicts = this.local.charge(charges, mode);
        if (mode === 'look' || !verdicts.some(isRefusal)) return finish(verdicts);
        return finish(announce(verdicts.filter(isRefusal), 'outage'));
      },
    );
  }

  /** No script can span a Cluster's lanes, so they are charged in turn, and refunded if a later one refuses. */
  private async acrossLanes(lanes: Charge[][]): Promise<Verdict[]> {
    let held: Verdict[] = [];
    try {
      for (const lane of lanes) {
        const verdicts = await this.inLane(lane, lane === lanes.at(-1) ? 'take' : 'hold', asTheyAre);
        if (verdicts.some(isRefusal)) return verdicts;
        held.push(...verdicts);
      }
      const charged = held;
      held = [];
      return charged;
    } finally {
      await Promise.all(held.map((verdict) => this.refund(verdict)));
    }
  }

  private async refund(held: Verdict): Promise<void> {
    if (held.mark === undefined) return;
    if (held.result.degraded) {
      this.local.refund(held);
      return;
    }
    await this.redis.refund(held).catch((error: unknown) => {
      if (!isOutage(error)) backgroundFailed({ task: 'Refunding a rate limit', error });
    });
    this.refusals.forget(held.charge.key);
  }
}

const asTheyAre = (verdicts: Verdict[]): Verdict[] => verdicts;

function announce(refused: Verdict[], source: 'redis' | 'memory' | 'outage'): Verdict[] {
  const { charge, result } = decisive(refused);
  callRefused({ bucket: charge.rule.bucket.name, retryAfterMs: result.retryAfterMs, source });
  return refused;
}

/** A count that a call names twice is charged once, on the stricter terms. */
function mergeByKey(charges: readonly Charge[]): Charge[] {
  const merged: Charge[] = [];
  for (const charge of charges) {
    const at = merged.findIndex(({ key }) => key === charge.key);
    if (at < 0) {
      merged.push(charge);
      continue;
    }
    const [a, b] = [merged[at]!.rule, charge.rule];
    const { bucket } = b.bucket.blockMs > a.bucket.blockMs ? b : a;
    merged[at] = { ...charge, rule: bucket.rule(Math.min(a.limit, b.limit), Math.max(a.cost, b.cost)) };
  }
  return merged;
}

function byLane(charges: readonly Charge[]): Charge[][] {
  const lanes: Charge[][] = [];
  for (const charge of charges) {
    const lane = lanes.find(([first]) => first!.lane === charge.lane);
    if (lane) lane.push(charge);
    else lanes.push([charge]);
  }
  return lanes;
}
