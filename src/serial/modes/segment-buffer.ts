import type { Background } from '../background.js';
import { render } from '../format/format.js';
import { nextRangeSize } from '../range-size.js';
import type { Series } from '../series.js';

/** The ranges of one series that this process holds: the one in use, and the one fetched ahead. */
export class SegmentBuffer {
  available = 0;

  private readonly ranges: { next: number; readonly last: number }[] = [];
  private size = 0;
  private fetchedAt = 0;
  private lowMark = -1;
  private demand = 0;
  private fetching?: Promise<boolean>;

  constructor(
    private readonly series: Series,
    private readonly background: Background,
  ) {}

  /** There must be one available. */
  shift(): string {
    const range = this.ranges[0]!;
    const value = range.next++;
    if (value === range.last) this.ranges.shift();
    if (--this.available === this.lowMark) this.background.run(this.fetch());
    return render(this.series.period, value);
  }

  async take(count: number): Promise<string[]> {
    this.demand += count;
    try {
      while (this.available < count) {
        if (!(await this.fetch()) && this.available < count) throw this.series.exhausted(count);
      }
    } finally {
      this.demand -= count;
    }
    return Array.from({ length: count }, () => this.shift());
  }

  /** Resolves to false when the store has nothing more. */
  private fetch(): Promise<boolean> {
    return (this.fetching ??= this.reserve().finally(() => (this.fetching = undefined)));
  }

  private async reserve(): Promise<boolean> {
    const size = nextRangeSize(this.size, performance.now() - this.fetchedAt, this.series.max);
    const range = await this.series.reserve({ size: Math.max(size, this.demand - this.available) });
    if (!range) return false;
    this.ranges.push({ next: range.first, last: range.last });
    this.available += range.last - range.first + 1;
    this.size = size;
    this.fetchedAt = performance.now();
    this.lowMark = Math.floor(size / 2);
    return true;
  }
}
