import { LONGEST_TIMER, toMillis, type Duration } from '../core/duration.js';
import { InvalidArgumentError } from '../core/errors.js';
import { quote } from '../core/quote.js';
import type { LockOptions } from './lock.types.js';

/** The `permits` of a shared hold. */
export const SHARED = 0;

const MAX_PERMITS = 1000;
const OPTIONS = new Set('wait lease watchdog shared permits replicas warnAfter signal tx owner'.split(' '));

/** Checked options, with their defaults. */
export interface Terms {
  readonly waitMs: number;
  readonly leaseMs: number;
  readonly watchdog: boolean;
  readonly permits: number;
  readonly replicas: number;
  readonly warnAfterMs: number;
}

export const WAITING: Terms = {
  waitMs: toMillis('10s'),
  leaseMs: toMillis('30s'),
  watchdog: true,
  permits: 1,
  replicas: 0,
  warnAfterMs: toMillis('5m'),
};

export const IMPATIENT: Terms = { ...WAITING, waitMs: 0 };

const LONGEST_MS = toMillis(LONGEST_TIMER);

/** Checks by hand, because it runs on every call. */
export function termsOf(options: LockOptions, defaults: Terms): Terms {
  if (typeof options !== 'object' || (options as unknown) === null) refuse('options', 'an object', options);
  for (const name in options) {
    if (OPTIONS.has(name)) continue;
    const known = [...OPTIONS].join(', ');
    throw new InvalidArgumentError(`a lock has no option ${quote(name)}; the options are ${known}`);
  }
  const { wait, lease, watchdog, shared, permits, replicas, warnAfter, signal } = options;
  if (signal !== undefined && !(signal instanceof AbortSignal)) refuse('signal', 'an AbortSignal', signal);
  if (shared && permits !== undefined)
    throw new InvalidArgumentError('pass either shared or permits, not both');
  return {
    waitMs: millis('wait', wait, 0) ?? defaults.waitMs,
    leaseMs: millis('lease', lease, 10) ?? defaults.leaseMs,
    watchdog: flag('watchdog', watchdog) ?? defaults.watchdog,
    permits: flag('shared', shared)
      ? SHARED
      : (count('permits', permits, 1, MAX_PERMITS) ?? defaults.permits),
    replicas: count('replicas', replicas, 0, 100) ?? defaults.replicas,
    warnAfterMs: warnAfter === undefined ? defaults.warnAfterMs : toMillis(warnAfter, 'warnAfter'),
  };
}

function millis(name: string, value: Duration | undefined, min: number): number | undefined {
  if (value === undefined) return undefined;
  const result = toMillis(value, name);
  return result >= min && result <= LONGEST_MS
    ? result
    : refuse(name, `from ${min}ms to ${LONGEST_TIMER}`, value);
}

function count(name: string, value: number | undefined, min: number, max: number): number | undefined {
  if (value === undefined || (Number.isInteger(value) && value >= min && value <= max)) return value;
  return refuse(name, `an integer from ${min} to ${max}`, value);
}

function flag(name: string, value: unknown): boolean | undefined {
  return value === undefined || typeof value === 'boolean' ? value : refuse(name, 'true or false', value);
}

function refuse(name: string, expected: string, value: unknown): never {
  throw new InvalidArgumentError(`${name} must be ${expected}; got ${quote(value)}`);
}
