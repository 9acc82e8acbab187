import ms from 'ms';
import { LRUCache } from 'lru-cache';
import { InvalidArgumentError } from './errors.js';
import { quote } from './quote.js';

type Word = 'millisecond' | 'sec' | 'second' | 'min' | 'minute' | 'hr' | 'hour' | 'day' | 'week' | 'year';
type Unit = 'ms' | 's' | 'm' | 'h' | 'd' | 'w' | 'y' | Word | `${Word}s`;

/** A length of time with its unit, such as `'250ms'`, `'30s'`, `'1.5h'` or `'10 minutes'`. */
export type Duration = `${number}${Unit}` | `${number} ${Unit}`;

/** The longest delay that Node's timers keep; a longer one fires at once. */
export const LONGEST_TIMER: Duration = '24d';

const LONGEST_MS = ms('100y');

// Calls repeat a few literals, and parsing one costs more than the rest of a call.
const parsed = new LRUCache<string, number>({ max: 256 });

/** Whole milliseconds, or undefined when the value is not a duration. */
export function parseDuration(value: unknown): number | undefined {
  if (typeof value !== 'string') return undefined;
  const known = parsed.get(value);
  if (known !== undefined) return known;
  // `ms` reads a bare number as milliseconds and '1M' as a minute; people often mean seconds and a month.
  if (!/[a-z]$/i.test(value) || /[\d ]M$/.test(value)) return undefined;
  const millis = Math.round(ms(value as ms.StringValue));
  if (!(millis >= 0 && millis <= LONGEST_MS)) return undefined;
  parsed.set(value, millis);
  return millis;
}

/** Milliseconds in a duration that a caller passed as `name`. */
export function toMillis(value: Duration, name = 'duration'): number {
  const millis = parseDuration(value);
  if (millis === undefined) {
    throw new InvalidArgumentError(
      `${name} must be a duration with a unit, such as '30s'; got ${quote(value)}`,
    );
  }
  return millis;
}
