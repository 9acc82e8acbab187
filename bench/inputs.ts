import type { Setting } from './settings.js';

const LONG_KEY_BYTES = 200;
const SKEWED_CALLS = 2 ** 20;

export const upTo = (count: number): number[] => Array.from({ length: count }, (_, at) => at);

/** The keys and ids that every contender of a row gets, as its setting shapes them. */
export class Inputs {
  constructor(private readonly setting?: Setting) {}

  /** The key itself, unless the setting adds to its end. */
  key<Plain extends string | number>(plain: Plain, longBytes = LONG_KEY_BYTES): Plain | string {
    if (this.setting === 'long-keys') return `${plain}/`.padEnd(longBytes, 'catalogue/kitchen/');
    return this.setting === 'unicode-keys' ? `${plain}/上海仓库/größe-м/🛒` : plain;
  }

  /** Which of `count` ids a call takes: each in turn, or by Zipf's law, the nth 1/n as often as the first. */
  picker(count: number): (serial: number) => number {
    if (this.setting !== 'skewed' || count === Infinity) return (serial) => serial % count;
    const total = upTo(count).reduce((sum, id) => sum + 1 / (id + 1), 0);
    const picks = new Uint32Array(SKEWED_CALLS);
    for (let call = 0, id = 0, share = 1 / total; call < SKEWED_CALLS; call++) {
      while (share * SKEWED_CALLS <= call) share += 1 / (++id + 1) / total;
      // An odd stride visits every place once, and scatters each id's calls.
      picks[(call * 648_055) % SKEWED_CALLS] = id;
    }
    return (serial) => picks[serial % SKEWED_CALLS]!;
  }
}

/** Makes one call for each number below `count`, many at a time. */
export async function forEachOf(
  count: number,
  call: (at: number) => Promise<unknown>,
  callers = 256,
): Promise<void> {
  let next = 0;
  const caller = async (): Promise<void> => {
    while (next < count) await call(next++);
  };
  await Promise.all(Array.from({ length: callers }, caller));
}

/** Splits a list into lists of one size. */
export function pagesOf<Item>(items: Item[], size: number): Item[][] {
  return upTo(items.length / size).map((page) => items.slice(page * size, (page + 1) * size));
}

export function expectEqual(what: string, actual: unknown, expected: unknown): void {
  if (actual !== expected) throw new Error(`${what} is ${String(actual)}, not ${String(expected)}`);
}

export const sumOf = (values: unknown[]): number =>
  values.reduce<number>((sum, value) => sum + Number(value), 0);
