import { SetMetadata, type CustomDecorator } from '@nestjs/common';
import { InvalidOptionsError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';

const SKIP = 'nestjs-redis-toolkit:skip-rate-limit';

/**
 * Exempts a method or a controller from the rate limits that it inherits: global ones, and for a method its
 * controller's. Guards of its own still apply. With `names`, only the limits with those names are skipped.
 */
export function SkipRateLimit(...names: string[]): CustomDecorator {
  if (names.some((name) => typeof name !== 'string')) {
    throw new InvalidOptionsError(
      `Write @SkipRateLimit() or @SkipRateLimit('name'), with the parentheses; got ${quote(names)}`,
    );
  }
  return SetMetadata(SKIP, names);
}

/** Whether a class or a method is exempt from an inherited limit. */
export function skips(target: object, name: string): boolean {
  const names = Reflect.getMetadata(SKIP, target) as string[] | undefined;
  return names !== undefined && (names.length === 0 || names.includes(name));
}
