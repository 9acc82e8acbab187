import fc from 'fast-check';
import { toMillis } from '../../src/core/duration.js';
import { idText } from '../../src/core/id.js';
import { quote } from '../../src/core/quote.js';

const invalid = expect.objectContaining({ code: 'INVALID_ARGUMENT' });

describe('a duration', () => {
  it.each([
    ['250ms', 250],
    ['30s', 30_000],
    ['30 S', 30_000],
    ['1.5h', 5_400_000],
    ['10 minutes', 600_000],
    ['7d', 604_800_000],
    ['0s', 0],
  ])('reads %s', (text, millis) => {
    expect(toMillis(text as never)).toBe(millis);
  });

  it.each([30, '30', '', '1M', '-5s', 'soon', '1e9y', '101y', NaN, null])(
    'refuses %p, and names the argument',
    (value) => {
      expect(() => toMillis(value as never, 'wait')).toThrow(/^wait must be a duration with a unit/);
    },
  );
});

describe('an id', () => {
  it('is the same as a number, a bigint and text', () => {
    fc.assert(
      fc.property(
        fc.maxSafeInteger(),
        (id) => idText(id) === idText(BigInt(id)) && idText(id) === idText(`${id}`),
      ),
      { seed: 1 },
    );
  });

  it('keeps any text that UTF-8 and SQL can hold', () => {
    const text = fc
      .string({ unit: 'binary', minLength: 1, maxLength: 100 })
      .filter((id) => !id.includes('\0'));
    fc.assert(
      fc.property(text, (id) => Buffer.from(idText(id)).toString() === id),
      { seed: 1 },
    );
  });

  it.each([undefined, null, '', NaN, 1.5, 2 ** 53, {}, 'a\0', '\ud800', 'é'.repeat(257)])(
    'refuses %p',
    (id) => {
      expect(() => idText(id as never)).toThrow(invalid);
    },
  );
});

describe('a quoted value', () => {
  it.each([10, 70, 200, 5000])('shows no part of a password of %i characters', (length) => {
    const password = 'X'.repeat(length);
    const urls = [
      `redis://app:${password}@127.0.0.1:6379`,
      `redis://:X@X/${password}@127.0.0.1`,
      `redis://${password}@127.0.0.1`,
      `redis://127.0.0.1/0?password=${password}`,
    ];
    for (const url of urls) expect([url, [url], { url }].map(quote).join()).not.toContain('X');
  });

  it('keeps the start of a long URL that has no password', () => {
    expect(quote(`https://shop.example/${'a'.repeat(100)}`)).toContain('shop.example/aaa');
  });
});
