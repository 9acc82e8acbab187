import { InvalidOptionsError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { ParsedSerial, SerialPeriod } from '../serial.js';
import type { FormattedSchema } from '../serial.options.js';
import { DATE_UNITS, MAX_WIDTH, readTemplate, type DateUnit, type Part, type Refuse } from './template.js';

export type DateParts = Partial<Record<DateUnit, number>>;

const SPELLING: Record<DateUnit, string> = { year: 'yyyy', month: 'MM', day: 'dd', hour: 'HH' };

type Writable<Type> = { -readonly [Key in keyof Type]: Type[Key] };

/** A format that has been checked: no two of its periods can render the same text. */
export class Format {
  readonly width: number;
  readonly maxWidth: number;
  readonly scoped: boolean;
  /** The date parts that it shows. The sequence restarts with the last one. */
  readonly units: DateUnit[];

  private readonly parts: Part[];
  private readonly sequenceAt: number;
  private readonly pattern: RegExp;
  private readonly repeatsDate: boolean;

  constructor(subject: string, { format, timeZone, onOverflow }: FormattedSchema) {
    const refuse: Refuse = (reason) => {
      throw new InvalidOptionsError(`${subject}: the format ${quote(format)} ${reason}`);
    };
    const parts = (this.parts = readTemplate(format, refuse));
    const [sequence, ...others] = parts.filter((part) => part.kind === 'seq');
    if (!sequence || others.length > 0) refuse('needs exactly one sequence, such as {seq:5}');
    const scopes = parts.filter(({ kind }) => kind === 'scope').length;
    if (scopes > 1) refuse('may show {scope} only once');

    this.sequenceAt = parts.indexOf(sequence);
    this.width = sequence.width ?? 1;
    this.maxWidth = onOverflow === 'widen' || !sequence.width ? MAX_WIDTH : this.width;
    this.scoped = scopes === 1;
    this.units = DATE_UNITS.filter((unit) =>
      parts.some((part) => part.kind === 'date' && part.unit === unit),
    );
    this.repeatsDate = parts.filter(({ kind }) => kind === 'date').length > this.units.length;

    const missing = DATE_UNITS.find((unit, at) => at < this.units.length && this.units[at] !== unit);
    if (missing) refuse(`has no ${missing}, so its dates would come round again; add {${SPELLING[missing]}}`);
    if (this.units.length > 0 && !timeZone) refuse("has a date, so it needs timeZone, such as 'UTC'");
    if (this.scoped && this.maxWidth > this.width && !this.separatesScope()) {
      refuse("needs a separator such as '-' between {scope} and a sequence that widens: A 11 would be A1 1");
    }
    this.pattern = new RegExp(`^${parts.map((part) => `(${this.patternOf(part)})`).join('')}$`, 's');
  }

  period(date: DateParts, scope?: string): SerialPeriod {
    const texts = this.parts.map((part) => {
      if (part.kind === 'date') return dateText(date, part);
      return part.kind === 'text' ? part.text : scope;
    });
    return {
      prefix: texts.slice(0, this.sequenceAt).join(''),
      suffix: texts.slice(this.sequenceAt + 1).join(''),
      width: this.width,
      maxWidth: this.maxWidth,
      ...(this.scoped && { scope }),
      ...date,
    };
  }

  parse(text: string): ParsedSerial | null {
    const fields = this.pattern.exec(text);
    if (!fields) return null;
    const { parts, width, maxWidth } = this;
    const parsed: Writable<ParsedSerial> = { prefix: '', suffix: '', width, maxWidth, sequence: 0 };
    let end = 0;
    for (let at = 0; at < parts.length; at++) {
      const part = parts[at]!;
      const field = fields[at + 1]!;
      end += field.length;
      if (part.kind === 'scope') parsed.scope = field;
      else if (part.kind === 'seq') {
        if (field.length > width && field.startsWith('0')) return null;
        parsed.prefix = text.slice(0, end - field.length);
        parsed.suffix = text.slice(end);
        parsed.sequence = Number(field);
      } else if (part.kind === 'date') {
        if (part.unit !== 'year' || part.width === 4) parsed[part.unit] = Number(field);
        else parsed.year ??= 2000 + Number(field);
      }
    }
    if (parsed.sequence === 0 || !exists(parsed)) return null;
    // A date part that is shown twice must have one value.
    const disagrees =
      this.repeatsDate &&
      parts.some((part, at) => part.kind === 'date' && dateText(parsed, part) !== fields[at + 1]);
    return disagrees ? null : parsed;
  }

  private separatesScope(): boolean {
    const ends = [this.sequenceAt, this.parts.findIndex(({ kind }) => kind === 'scope')];
    const between = this.parts.slice(Math.min(...ends), Math.max(...ends));
    return between.some((part) => part.kind === 'text' && /\D/.test(part.text));
  }

  private patternOf(part: Part): string {
    if (part.kind === 'text') return RegExp.escape(part.text);
    if (part.kind === 'scope') return '.+';
    return part.kind === 'date' ? `\\d{${part.width}}` : `\\d{${this.width},${this.maxWidth}}`;
  }
}

export function render({ prefix, suffix, width }: SerialPeriod, sequence: number): string {
  return prefix + String(sequence).padStart(width, '0') + suffix;
}

function dateText(date: DateParts, { unit, width }: Extract<Part, { kind: 'date' }>): string {
  return String(date[unit]).padStart(width, '0').slice(-width);
}

function exists({ year = 2000, month = 1, day = 1, hour = 0 }: DateParts): boolean {
  if (month < 1 || month > 12 || day < 1 || hour > 23) return false;
  return day <= 28 || Date.UTC(year, month - 1, day) < Date.UTC(year, month);
}
