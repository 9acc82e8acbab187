import { ValidateBy, validateSync, type ValidationError } from 'class-validator';
import { parseDuration, toMillis, type Duration } from './duration.js';
import { InvalidOptionsError } from './errors.js';
import { quote } from './quote.js';

/**
 * Checks options against a class-validator schema, whose field initialisers are the defaults.
 * `subject` opens the error, as in `cache 'user'`.
 */
export function checkOptions<Checked extends object>(
  Schema: new () => Checked,
  options: unknown,
  subject: string,
): Checked {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new InvalidOptionsError(`${subject}: the options must be an object; got ${quote(options)}`);
  }
  const given = Object.entries(options).filter(([, value]) => value !== undefined && value !== null);
  const checked = Object.assign(new Schema(), Object.fromEntries(given));
  const errors = validateSync(checked, {
    whitelist: true,
    forbidNonWhitelisted: true,
    stopAtFirstError: true,
  });
  if (errors.length > 0) {
    const known = Object.keys(new Schema());
    throw new InvalidOptionsError(`${subject}: ${errors.map((error) => explain(error, known)).join('; ')}`);
  }
  return checked;
}

function explain({ property, value, constraints = {} }: ValidationError, known: string[]): string {
  if ('whitelistValidation' in constraints) {
    return `there is no option ${quote(property)}; the options are ${known.join(', ')}`;
  }
  // An object or a malformed address may hold a password where `quote` cannot find it.
  const isSecret = typeof value === 'object' || property === 'redis';
  return Object.values(constraints).join(', ') + (isSecret ? '' : `; got ${quote(value)}`);
}

/** A rule for one option. `expected` completes "<option> must be …". */
export function Is(expected: string, validate: (value: unknown) => boolean): PropertyDecorator {
  return ValidateBy({
    name: expected,
    validator: { validate, defaultMessage: () => `$property must be ${expected}` },
  });
}

/** Whether a value is text of 1 to `maxLength` characters that can go in a key and a log line as it is. */
export function isPrintable(value: unknown, maxLength: number): boolean {
  return typeof value === 'string' && new RegExp(`^[^\\p{Cc}\\p{Cs}]{1,${maxLength}}$`, 'u').test(value);
}

export function IsFunction(): PropertyDecorator {
  return Is('a function', (value) => typeof value === 'function');
}

export function IsDuration({
  min = '1ms',
  max = '100y',
}: { min?: Duration; max?: Duration } = {}): PropertyDecorator {
  return Is(`a duration with a unit, such as '30s', from ${min} to ${max}`, (value) => {
    const millis = parseDuration(value);
    return millis !== undefined && millis >= toMillis(min) && millis <= toMillis(max);
  });
}
