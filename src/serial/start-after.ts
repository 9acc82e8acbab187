import { Deadlines } from '../core/deadlines.js';
import { messageOf } from '../core/errors.js';
import { outsideCaller } from '../core/outside-caller.js';
import { quote } from '../core/quote.js';
import { SerialStartError } from './serial.errors.js';
import type { SerialPeriod } from './serial.js';
import type { Highest, StartAfter } from './serial.options.js';

const patience = new Deadlines(10_000);

/** Asks `startAfter` for the sequence value that a period starts above. */
export async function findFloor(
  subject: string,
  startAfter: StartAfter,
  period: SerialPeriod,
): Promise<number> {
  let highest: Highest;
  try {
    highest = await outsideCaller(() => startAfter({ ...period }));
  } catch (error) {
    throw new SerialStartError(subject, `failed: ${messageOf(error)}`, error);
  }
  const digits = sequenceIn(highest ?? 0, period);
  if (/^\d+$/.test(digits) && Number(digits) < 10 ** period.maxWidth) return Number(digits);
  throw new SerialStartError(
    subject,
    `must give null, a sequence value of up to ${period.maxWidth} digits, or as a string a whole number ` +
      `that starts with ${quote(period.prefix)}; got ${quote(highest)}`,
  );
}

function sequenceIn(highest: NonNullable<Highest>, { prefix, suffix, width }: SerialPeriod): string {
  if (typeof highest !== 'string') return typeof highest === 'object' ? '' : String(highest);
  const middle = highest.slice(prefix.length, highest.length - suffix.length);
  // Drivers give big integers as strings, so short digits are a sequence even if they start like the prefix.
  const isBare = /^\d+$/.test(highest) && middle.length < width;
  return !isBare && prefix + middle + suffix === highest ? middle : highest;
}

/** A `startAfter` that needs a connection waits for ever when its callers' transactions hold them all. */
export function unlessStuck(subject: string, floor: Promise<number>): Promise<number> {
  return patience.limit(floor).catch((error: unknown) => {
    if (error instanceof SerialStartError) throw error;
    throw new SerialStartError(
      subject,
      `gave no answer in ${patience.timeoutMs / 1000} s. If it queries through the pool that the callers' ` +
        'transactions have filled, use highestSerial(), which has connections of its own.',
    );
  });
}
