import { setImmediate as nextTurn } from 'node:timers/promises';
import { isOutage } from '../../core/errors.js';
import { render } from '../format/format.js';
import { Periods, type Definition } from '../periods.js';
import { nextRangeSize } from '../range-size.js';
import type { Series } from '../series.js';
import type { Background } from '../background.js';
import type { RangeKey, RangeState, SharedRanges } from '../shared-ranges.js';
import type { Issuer } from './issuer.js';

interface Shared extends RangeKey {
  readonly series: Series;
  /** How many numbers this process's callers are waiting for. */
  demand: number;
  /** Whether Redis's range, which may be older than this process, is known to lie above `startAfter`. */
  aboveFloor: boolean;
  refill?: { readonly from: RangeState; readonly done: Promise<boolean> };
}

/** Issues from a range that the store granted to Redis, and from `fallback` while Redis is down. */
export class OrderedIssuer implements Issuer {
  private readonly periods: Periods<Shared>;

  constructor(
    private readonly definition: Definition,
    private readonly ranges: SharedRanges,
    private readonly fallback: Issuer,
    private readonly background: Background,
  ) {
    this.periods = new Periods(definition, (series) => ({
      ...ranges.keyOf(series),
      series,
      demand: 0,
      aboveFloor: !definition.startAfter,
    }));
  }

  takeOne(scope: string | undefined): Promise<string> | undefined {
    const shared = this.periods.current(scope);
    if (!shared.aboveFloor || this.ranges.isDown(shared)) return undefined;
    return this.ranges.take(
      shared,
      1,
      this.minute,
      (taken) => {
        if (typeof taken === 'number') return render(shared.series.period, taken);
        if (taken.status === 'other-minute') this.definition.calendar.moveTo(taken.now);
        if (taken.status !== 'low') return this.retry(scope);
        this.background.run(this.refill(shared, taken.state));
        return render(shared.series.period, taken.first);
      },
      (error: unknown) => {
        if (isOutage(error)) return this.retry(scope);
        throw error;
      },
    );
  }

  async take(count: number, scope: string | undefined): Promise<string[]> {
    // One lost reply is no outage, and the fallback's numbers would be out of order.
    for (let failures = 0; failures < 2;) {
      const shared = this.periods.current(scope);
      if (this.ranges.isDown(shared)) break;
      try {
        // Asking for more than any range holds checks the date and learns the epoch, and takes nothing.
        const wanted = shared.aboveFloor ? count : Number.MAX_SAFE_INTEGER;
        const taken = await this.ranges.take(shared, wanted, this.minute);
        if (typeof taken === 'number') return shared.series.render(taken, count);
        if (taken.status === 'other-minute') {
          this.definition.calendar.moveTo(taken.now);
        } else if (taken.status === 'low') {
          this.background.run(this.refill(shared, taken.state));
          return shared.series.render(taken.first, count);
        } else if (wanted !== count) {
          await this.raiseToFloor(shared, taken.state);
        } else {
          await this.waitForRefill(shared, taken.state, count);
        }
      } catch (error) {
        if (!isOutage(error)) throw error;
        failures++;
      }
    }
    return this.fallback.take(count, scope, undefined);
  }

  private get minute(): number {
    const { calendar } = this.definition;
    return calendar.dated ? calendar.minute : -1;
  }

  private async retry(scope: string | undefined): Promise<string> {
    return (await this.background.track(this.take(1, scope)))[0]!;
  }

  private async raiseToFloor(shared: Shared, { epoch }: RangeState): Promise<void> {
    const floor = await shared.series.floor();
    await this.ranges.install(shared, epoch, { first: floor + 1, last: floor }, 0);
    shared.aboveFloor = true;
  }

  private async waitForRefill(shared: Shared, from: RangeState, count: number): Promise<void> {
    shared.demand += count;
    const extended = await this.refill(shared, from).finally(() => (shared.demand -= count));
    if (!extended) throw shared.series.exhausted(count);
  }

  /** Resolves to false when the store has nothing more. Callers that saw the same state share one refill. */
  private refill(shared: Shared, from: RangeState): Promise<boolean> {
    const running = shared.refill;
    if (running?.from.epoch === from.epoch && running.from.last === from.last) return running.done;
    const done = this.extend(shared, from).finally(() => {
      if (shared.refill?.from === from) shared.refill = undefined;
    });
    shared.refill = { from, done };
    return done;
  }

  private async extend(shared: Shared, { epoch, last, size, ageMs }: RangeState): Promise<boolean> {
    // The other callers who came up short in this turn add their demand first.
    await nextTurn();
    const { series, demand } = shared;
    const planned = nextRangeSize(size, ageMs, series.max);
    const range = await series.reserve({ size: Math.max(planned, demand), owner: epoch, known: last });
    if (range) await this.ranges.install(shared, epoch, range, planned);
    return range !== undefined;
  }
}
