import type { Background } from '../background.js';
import { MINUTE_MS } from '../format/calendar.js';
import { Periods, type Definition } from '../periods.js';
import type { Issuer } from './issuer.js';
import { SegmentBuffer } from './segment-buffer.js';

// The monotonic clock stands still while a machine is suspended, so a reading is not trusted for long.
const READING_LIFETIME_MS = 1000;

/** Issues from ranges that the store granted to this process. */
export class SegmentIssuer implements Issuer {
  private readonly buffers: Periods<SegmentBuffer>;
  private dateGoodUntil = 0;
  private reading?: Promise<void>;

  constructor(
    private readonly definition: Definition,
    private readonly now: () => Promise<number>,
    background: Background,
  ) {
    this.buffers = new Periods(definition, (series) => new SegmentBuffer(series, background));
  }

  takeOne(scope: string | undefined): string | undefined {
    if (this.dateInDoubt()) return undefined;
    const buffer = this.buffers.current(scope);
    return buffer.available > 0 ? buffer.shift() : undefined;
  }

  async take(count: number, scope: string | undefined): Promise<string[]> {
    if (this.dateInDoubt()) {
      await (this.reading ??= this.readClock().finally(() => (this.reading = undefined)));
    }
    return this.buffers.current(scope).take(count);
  }

  private dateInDoubt(): boolean {
    return this.definition.calendar.dated && performance.now() >= this.dateGoodUntil;
  }

  private async readClock(): Promise<void> {
    const askedAt = performance.now();
    const now = await this.now();
    this.definition.calendar.moveTo(now);
    // Counted from the question and not the answer, so that it runs out before the server's minute does.
    this.dateGoodUntil = askedAt + Math.min(READING_LIFETIME_MS, MINUTE_MS - 1 - (now % MINUTE_MS));
  }
}
