import { IsIn, IsOptional, isISO8601 } from 'class-validator';
import type { Durability } from '../core/definitions.js';
import type { Duration } from '../core/duration.js';
import { Is, IsDuration, isPrintable } from '../core/options.js';
import type { SerialPeriod } from './serial.js';
import type { SerialStore } from './serial.store.js';

/** A sequence value, or a whole number of the period as text. Null and undefined mean that there is none. */
export type Highest = number | bigint | string | null | undefined;

/** Finds the highest number that a period already has. */
export type StartAfter = (period: SerialPeriod) => Highest | Promise<Highest>;

interface StorageOptions {
  /** With `'redis'` there is no store, so numbers repeat if Redis loses writes. Default `'store'`. */
  durability?: Durability;
  /** A store of your own. Default: that of `RedisToolkitTypeOrmModule`. */
  store?: SerialStore;
}

/** Options of a serial whose numbers follow a format. */
export interface FormattedSerialOptions extends StorageOptions {
  /**
   * - `ordered`, the default: numbers rise across all processes.
   * - `segment`: each process issues from a range of its own.
   * - `gapless`: consecutive among committed transactions.
   */
  mode?: 'ordered' | 'segment' | 'gapless';
  /** Literal text, date parts (`yyyy`, `yy`, `MM`, `dd`, `HH`), scope and sequence: `'ORD{yyyyMMdd}{seq:5}'`. */
  format: string;
  /** Whose dates the numbers show, such as `'Asia/Shanghai'` or `'UTC'`. Required when the format has a date. */
  timeZone?: string;
  /** What a full sequence does. Default `'throw'`. */
  onOverflow?: 'throw' | 'widen';
  /** Each period starts above this value, or above what this function finds. */
  startAfter?: number | StartAfter;
}

/** Options of a serial of 63-bit ids: 41 bits of time, 10 of worker and 12 of sequence. */
export interface SnowflakeOptions extends StorageOptions {
  mode: 'snowflake';
  /** The time of id 0. Ids last for 69 years from it, and it cannot change later. Default `'2025-01-01'`. */
  epoch?: Date | string | number;
  /** How long a worker id is leased for at a time. Default `'30s'`. */
  lease?: Duration;
}

/** Options of `RedisSerials.define`. */
export type SerialOptions = FormattedSerialOptions | SnowflakeOptions;

function isTimeZone(timeZone: unknown): boolean {
  try {
    return typeof timeZone === 'string' && Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

function isStore(value: unknown): boolean {
  const methods = Object(value) as Record<string, unknown>;
  return ['now', 'update', 'claim'].every((name) => typeof methods[name] === 'function');
}

function isEpoch(value: unknown): boolean {
  // A time with no offset would be read in each host's own zone, and a small number is probably seconds.
  if (typeof value === 'string') {
    if (!isISO8601(value, { strict: true }) || !/^[\d-]{10}$|:.*(Z|[+-][\d:]+)$/.test(value)) return false;
  } else if (typeof value === 'number' && value !== 0 && value < 1e11) return false;
  return new Date(value as string).getTime() <= Date.now();
}

class CommonSchema {
  @IsIn(['ordered', 'segment', 'gapless', 'snowflake'])
  mode: NonNullable<SerialOptions['mode']> = 'ordered';

  @IsIn(['store', 'redis'])
  durability: Durability = 'store';

  @IsOptional()
  @Is('a SerialStore, with the methods now, update and claim', isStore)
  store?: SerialStore;
}

export class FormattedSchema extends CommonSchema {
  @Is("printable text of up to 100 characters, such as 'ORD{yyyyMMdd}{seq:5}'", (value) =>
    isPrintable(value, 100),
  )
  format!: string;

  @IsOptional()
  @Is("an IANA time zone, such as 'Asia/Shanghai' or 'UTC'", isTimeZone)
  timeZone?: string;

  @IsOptional()
  @IsIn(['throw', 'widen'])
  onOverflow?: 'throw' | 'widen';

  @IsOptional()
  @Is(
    'a function, or an integer from 0 up',
    (value) => typeof value === 'function' || (Number.isSafeInteger(value) && (value as number) >= 0),
  )
  startAfter?: number | StartAfter;
}

export class SnowflakeSchema extends CommonSchema {
  @Is("in the past: a Date, milliseconds since 1970, '2025-01-01' or '2025-01-01T00:00:00+08:00'", isEpoch)
  epoch: Date | string | number = '2025-01-01';

  @IsDuration({ min: '100ms', max: '1h' })
  lease: Duration = '30s';
}
