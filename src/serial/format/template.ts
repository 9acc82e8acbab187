import { quote } from '../../core/quote.js';

/** The most digits that Lua's and JavaScript's numbers both keep exactly. */
export const MAX_WIDTH = 15;

/** From the largest to the smallest. */
export const DATE_UNITS = ['year', 'month', 'day', 'hour'] as const;

export type DateUnit = (typeof DATE_UNITS)[number];

export type Part =
  | { readonly kind: 'text'; readonly text: string }
  | { readonly kind: 'date'; readonly unit: DateUnit; readonly width: number }
  | { readonly kind: 'scope' }
  | { readonly kind: 'seq'; readonly width?: number };

/** Throws an error that gives the reason why a format cannot be used. */
export type Refuse = (reason: string) => never;

const DATE_TOKENS = new Map<string, DateUnit>([
  ['yyyy', 'year'],
  ['yy', 'year'],
  ['MM', 'month'],
  ['dd', 'day'],
  ['HH', 'hour'],
]);

const MISSPELLINGS: [RegExp, string][] = [
  [/^Y+$/, 'is the week-based year; write yyyy or yy'],
  [/^D+$/, 'is the day of the year; write dd for the day of the month'],
  [/^m+$/, 'is the minute; write MM for the month. The smallest date part is the hour, HH'],
  [/^h+$/, 'is the 12-hour clock; write HH'],
  [/^y+$/, 'is not a year of fixed width; write yyyy or yy'],
  [/^M+$/, 'is not a month of two digits; write MM'],
  [/^d+$/, 'is not a day of two digits; write dd'],
  [/^H+$/, 'is not an hour of two digits; write HH'],
];

const FIELDS = 'The fields are {seq:5}, {scope} and the date parts yyyy, yy, MM, dd and HH';

/** Splits a format into its parts. */
export function readTemplate(format: string, refuse: Refuse): Part[] {
  return [...format.matchAll(/\{\{|\}\}|\{([^{}]*)\}|[^{}]+|./g)].flatMap(([text, field]): Part[] => {
    if (field !== undefined) return readField(field, refuse);
    if (/^[{}]$/.test(text)) refuse(`has an unmatched ${text}; write ${text}${text} for the brace itself`);
    if (/yyyy|yy\W?mm/i.test(text)) refuse('has a date outside braces; write it as {yyyyMMdd}');
    return [{ kind: 'text', text: text.replace(/^([{}])\1$/, '$1') }];
  });
}

function readField(field: string, refuse: Refuse): Part[] {
  if (field === 'scope') return [{ kind: 'scope' }];
  if (field === 'seq') return [{ kind: 'seq' }];
  if (field.startsWith('seq:')) {
    const width = /^seq: ?\d+$/.test(field) ? Number(field.slice(4)) : 0;
    if (width < 1 || width > MAX_WIDTH) refuse(`needs a width from 1 to ${MAX_WIDTH}, as in {seq:5}`);
    return [{ kind: 'seq', width }];
  }
  if (!/^[ymdh][ymdhs\-/._: ]*$/i.test(field)) refuse(`has the unknown field {${field}}. ${FIELDS}`);
  const tokens = field.match(/(.)\1*/g)!;
  const mistakes = tokens.filter((token) => /[a-z]/i.test(token) && !DATE_TOKENS.has(token));
  if (mistakes.length > 0) refuse(`is misspelt: ${mistakes.map(explain).join('. ')}`);
  return tokens.map((text) => {
    const unit = DATE_TOKENS.get(text);
    return unit ? { kind: 'date', unit, width: text.length } : { kind: 'text', text };
  });
}

function explain(token: string): string {
  const advice = MISSPELLINGS.find(([pattern]) => pattern.test(token))?.[1];
  return `${quote(token)} ${advice ?? 'is not a date part; the smallest is the hour, HH'}`;
}
