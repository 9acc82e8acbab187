import { quote } from '../core/quote.js';
import type { Tx } from '../core/transaction.js';
import { render } from './format/format.js';
import { SerialExhaustedError } from './serial.errors.js';
import { nearlyFull, rangeReserved } from './serial.events.js';
import type { SerialPeriod } from './serial.js';
import type { StartAfter } from './serial.options.js';
import { decideOn, type SerialKey, type SerialRow, type SerialStore } from './serial.store.js';
import { claimShape } from './shapes.js';
import { findFloor, unlessStuck } from './start-after.js';

const NEARLY_FULL = 0.9;

/** The values from `first` to `last`, both included. */
export interface Range {
  readonly first: number;
  readonly last: number;
}

/** What all the periods of one serial share. */
export interface SeriesContext {
  readonly name: string;
  readonly subject: string;
  readonly store: SerialStore;
  readonly startAfter?: StartAfter;
  readonly keepMs?: number;
}

interface Reservation {
  readonly size: number;
  /** Nothing is reserved if fewer values than this are left. Default 1. */
  readonly atLeast?: number;
  /** An owner that asks twice in a row is given one run, from the start of its first range. */
  readonly owner?: string;
  /** The highest value that the owner knows to be its own. */
  readonly known?: number;
  readonly tx?: Tx;
  /** Runs once the row is locked, and throws if the values are no longer wanted. */
  readonly confirm?: () => void;
}

const escapeBraces = (text: string): string => text.replace(/[{}]/g, '$&$&');

/** One period's row in the store. It is named by the text around the sequence, whichever format made that. */
export class Series {
  readonly key: SerialKey;
  readonly max: number;

  private asked?: Promise<number>;
  private claimedWidth: number;

  constructor(
    private readonly context: SeriesContext,
    readonly period: SerialPeriod,
  ) {
    const { name, keepMs } = context;
    this.key = { name, id: `${escapeBraces(period.prefix)}{seq}${escapeBraces(period.suffix)}`, keepMs };
    this.max = 10 ** period.maxWidth - 1;
    this.claimedWidth = period.width - 1;
  }

  /** Resolves to values that nobody else will be given, or to undefined when there are no more. */
  async reserve(reservation: Reservation): Promise<Range | undefined> {
    await this.claimUpTo(1);
    const floor = await this.floor();
    for (;;) {
      const { before, after, unclaimed } = await decideOn(
        this.context.store,
        this.key,
        (row) => {
          reservation.confirm?.();
          const next = this.advance(row, floor, reservation);
          // The row moves only once the wider shape is claimed, so that a conflict uses up no numbers.
          const unclaimed = next && String(next.last).length > this.claimedWidth;
          return [next && !unclaimed ? next : row, { before: row.last, after: next, unclaimed }];
        },
        reservation.tx,
      );
      if (!after) return undefined;
      if (!unclaimed) {
        if (after.last > before) this.announce(after, before);
        return { first: Math.max(after.first, floor + 1), last: after.last };
      }
      await this.claimUpTo(after.last);
    }
  }

  /** Makes sure that no earlier definition could have rendered the values up to `last`. */
  async claimUpTo(last: number): Promise<void> {
    const { prefix, suffix } = this.period;
    const needed = Math.max(this.period.width, String(last).length);
    for (let width = this.claimedWidth + 1; width <= needed; width++) {
      const key = { ...this.key, id: prefix + '0'.repeat(width) + suffix };
      await claimShape(this.context.store, key, `a sequence of ${width} at offset ${prefix.length}`);
      this.claimedWidth = Math.max(this.claimedWidth, width);
    }
  }

  /** The value that the sequence must stay above. `startAfter` is asked until it has answered once. */
  async floor(): Promise<number> {
    const { subject, startAfter } = this.context;
    if (!startAfter) return 0;
    this.asked ??= findFloor(subject, startAfter, this.period).catch((error: unknown) => {
      this.asked = undefined;
      throw error;
    });
    return unlessStuck(subject, this.asked);
  }

  render(first: number, count: number): string[] {
    const numbers = new Array<string>(count);
    const { suffix } = this.period;
    let head = '';
    for (let at = 0, digit = first % 10; at < count; at++, digit = (digit + 1) % 10) {
      // Ten numbers in a row differ only in their last digit.
      if (at === 0 || digit === 0) head = render(this.period, first + at).slice(0, -1 - suffix.length);
      numbers[at] = head + '0123456789'[digit]! + suffix;
    }
    return numbers;
  }

  exhausted(count: number): SerialExhaustedError {
    return new SerialExhaustedError(
      `${this.context.subject}: ${count} more would take ${quote(this.key.id)} past ${this.max}. ` +
        "Give {seq} more digits, or set onOverflow: 'widen'.",
    );
  }

  private advance(row: SerialRow, floor: number, reservation: Reservation): SerialRow | undefined {
    const { size, atLeast = 1, owner = '', known = 0 } = reservation;
    const taken = Math.max(row.last, floor, known);
    const continues = owner !== '' && owner === row.owner && taken === row.last;
    // Another process has already fetched what this one came for.
    if (continues && row.last > Math.max(known, floor)) return row;
    if (taken + atLeast > this.max) return undefined;
    return { owner, first: continues ? row.first : taken + 1, last: Math.min(taken + size, this.max) };
  }

  private announce({ first, last }: Range, before: number): void {
    const { name, id: series } = this.key;
    rangeReserved({ name, series, first: Math.max(first, before + 1), last });
    const mark = this.max * NEARLY_FULL;
    if (before < mark && last >= mark) nearlyFull({ name, series, last, max: this.max });
  }
}
