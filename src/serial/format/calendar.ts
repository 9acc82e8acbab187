import { toMillis } from '../../core/duration.js';
import type { DateParts } from './format.js';
import type { DateUnit } from './template.js';

/** Every time zone changes its hour and its offset on a whole minute. `take.lua` has the same constant. */
export const MINUTE_MS = 60_000;

// Well over the longest period of each unit, with its repeated hours.
const KEEP_MS: Record<DateUnit, number> = {
  hour: toMillis('1d'),
  day: toMillis('2d'),
  month: toMillis('33d'),
  year: toMillis('400d'),
};

/** The date that numbers show at the time last reported by a server. It never reads the host's clock. */
export class Calendar {
  /** Stays the same object for as long as its parts stay the same. */
  date: DateParts = {};
  /** The minute since 1970 that `date` is right for, or 0 before the first report. */
  minute = 0;
  readonly dated: boolean;
  /** How long after any moment of a period that period is surely over. Undefined without a date. */
  readonly keepMs?: number;

  private readonly formatter: Intl.DateTimeFormat;

  constructor(
    private readonly units: DateUnit[],
    timeZone = 'UTC',
  ) {
    this.dated = units.length > 0;
    this.keepMs = this.dated ? KEEP_MS[units.at(-1)!] : undefined;
    const fields = Object.fromEntries(units.map((unit) => [unit, 'numeric']));
    this.formatter = new Intl.DateTimeFormat('en-US', { timeZone, hourCycle: 'h23', ...fields });
  }

  moveTo(now: number): void {
    const minute = Math.floor(now / MINUTE_MS);
    if (minute === this.minute) return;
    this.minute = minute;
    const parts = this.formatter.formatToParts(now);
    const date: DateParts = {};
    for (const unit of this.units) date[unit] = Number(parts.find(({ type }) => type === unit)!.value);
    if (this.units.some((unit) => date[unit] !== this.date[unit])) this.date = date;
  }
}
