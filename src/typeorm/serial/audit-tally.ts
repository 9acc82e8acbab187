import type { ParsedSerial, ParsedSnowflake, Serial } from '../../serial/index.js';

const MAX_EXAMPLES = 100;

/** How full one period is. */
export interface PeriodAudit {
  /** The text before the sequence. */
  readonly prefix: string;
  /** The text after it. */
  readonly suffix: string;
  /** How many different numbers the period has. */
  count: number;
  lowest: number;
  highest: number;
  /** The share of the values from `lowest` to `highest` that are present: 1 means no gap. */
  density: number;
}

/** What `auditSerials` found in a column. */
export interface SerialAudit {
  rows: number;
  /** Rows with NULL. */
  missing: number;
  /** How many values appear more than once, as the column's collation compares them, and up to 100 of them. */
  readonly duplicates: { count: number; readonly examples: { number: string; rows: number }[] };
  /** How many different values the serial cannot parse, and up to 100 of them. */
  readonly malformed: { count: number; readonly examples: string[] };
  /** In order of their text. Snowflake ids have none. */
  readonly periods: PeriodAudit[];
}

/** Adds up a column's different values, in any order. */
export class AuditTally {
  private readonly periods = new Map<string, PeriodAudit>();
  private readonly totals: Omit<SerialAudit, 'periods'> = {
    rows: 0,
    missing: 0,
    duplicates: { count: 0, examples: [] },
    malformed: { count: 0, examples: [] },
  };

  constructor(private readonly serial: Serial<ParsedSerial | ParsedSnowflake>) {}

  add(number: string | null, rows: number): void {
    const { duplicates, malformed } = this.totals;
    this.totals.rows += rows;
    if (number === null) {
      this.totals.missing += rows;
      return;
    }
    if (rows > 1 && duplicates.count++ < MAX_EXAMPLES) duplicates.examples.push({ number, rows });
    const parsed = this.serial.tryParse(number);
    if (!parsed && malformed.count++ < MAX_EXAMPLES) malformed.examples.push(number);
    if (parsed && 'prefix' in parsed) this.addToPeriod(parsed);
  }

  report(): SerialAudit {
    const periods = [...this.periods.keys()].sort().map((id) => this.periods.get(id)!);
    return { ...this.totals, periods };
  }

  private addToPeriod({ prefix, suffix, sequence }: ParsedSerial): void {
    const id = `${prefix}\0${suffix}`;
    let period = this.periods.get(id);
    if (!period) {
      period = { prefix, suffix, count: 0, lowest: sequence, highest: sequence, density: 1 };
      this.periods.set(id, period);
    }
    period.lowest = Math.min(period.lowest, sequence);
    period.highest = Math.max(period.highest, sequence);
    period.density = ++period.count / (period.highest - period.lowest + 1);
  }
}
