import type { Control } from './statement.js';

const CHARACTERISTIC = /^\s*SET\s+TRANSACTION\s/i;
const LEVEL = /^\s*(?:SET|START|BEGIN)\s+(?:TRANSACTION\s+)?ISOLATION\s+LEVEL\s+(SERIALIZABLE|\w+\s+\w+)/i;
const SETTING = /^\s*(?:SET|RESET|SHOW)\s(?![^]*(?:\bSELECT\b|\bSNAPSHOT\b|;\s*\S))/i;

/** The isolation level that a statement sets for one transaction, if it does. */
export function isolationIn(statement: string): string | undefined {
  return LEVEL.exec(statement)?.[1];
}

/** What a transaction has run, as far as its snapshot depends on it. */
export class History {
  /** It has sent a statement that may have written, or fixed a snapshot. */
  hasRun: boolean;
  /** The `SET TRANSACTION` statements before that. */
  readonly characteristics: string[] = [];
  /** The other settings and the savepoints before that. Running them again rebuilds the transaction. */
  readonly preamble: string[] = [];

  constructor(
    begin: string,
    /** Unknown when the session's default applies. */
    public isolation?: string,
  ) {
    this.isolation = isolationIn(begin) ?? isolation;
    this.hasRun = /CONSISTENT\s+SNAPSHOT/i.test(begin);
  }

  note(statement: string, control: Control): void {
    if (this.hasRun) return;
    if (control.kind === 'other' && !SETTING.test(statement)) {
      this.hasRun = true;
    } else if (CHARACTERISTIC.test(statement)) {
      this.characteristics.push(statement);
      this.isolation = isolationIn(statement) ?? this.isolation;
    } else {
      this.preamble.push(statement);
    }
  }
}
