import fc from 'fast-check';
import { Format, render } from '../../src/serial/format/format.js';
import { serialApp } from './support.js';

const define = async (options) =>
  (await serialApp()).serials.define('order', { durability: 'redis', timeZone: 'UTC', ...options });

describe('a definition is refused, with the fix,', () => {
  it.each([
    ['{YYYYMMdd}{seq:4}', /week-based year; write yyyy/],
    ['{yyyyMMDD}{seq:4}', /day of the year; write dd/],
    ['{YYYYMMDD}{seq:4}', /write yyyy.*write dd/],
    ['{yyyymmdd}{seq:4}', /minute; write MM/],
    ['{yyyyMMddhh}{seq:4}', /12-hour clock; write HH/],
    ['{yyyyMMddHHss}{seq:4}', /smallest is the hour/],
    ['{yyyyMd}{seq:4}', /write MM.*write dd/],
    ['{MMdd}{seq:4}', /no year.*add \{yyyy\}/],
    ['{yyyydd}{seq:4}', /no month.*add \{MM\}/],
    ['{yyyyMMHH}{seq:4}', /no day.*add \{dd\}/],
    ['ORDyyyyMMdd{seq:4}', /outside braces/],
    ['ORD{yyyyMMdd}', /exactly one sequence/],
    ['{seq:2}{seq:2}', /exactly one sequence/],
    ['{seq:16}', /width from 1 to 15/],
    ['{seq:0}', /width from 1 to 15/],
    ['{tenant}{seq:4}', /unknown field \{tenant\}.*\{scope\}/],
    ['{seq:4', /unmatched \{/],
    ['{scope}{scope}{seq:4}', /only once/],
    ['{scope}{yyyy}1{seq}', /needs a separator/],
    ['{seq}{scope}', /needs a separator/],
    ['', /format must be/],
  ])('for the format %j', async (format, message) => {
    await expect(define({ format })).rejects.toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringMatching(message),
    });
  });

  const snowflake = { mode: 'snowflake', format: undefined, timeZone: undefined };
  it.each([
    [{ timeZone: undefined }, /needs timeZone/],
    [{ timeZone: 'Asia/Beijing' }, /IANA time zone/],
    [{ mode: 'random' }, /mode must be one of/],
    [{ mode: 'gapless' }, /cannot go with mode: 'gapless'/],
    [{ durability: 'store' }, /needs a store/],
    [{ startAfter: -1 }, /startAfter must be/],
    [{ store: {} }, /now, update and claim/],
    [{ mode: 'snowflake' }, /no option 'format'/],
    [{ ...snowflake, epoch: '2999-01-01' }, /in the past/],
    [{ ...snowflake, epoch: '2024-01-01T00:00:00' }, /epoch must be/],
    [{ ...snowflake, epoch: 1_700_000_000 }, /milliseconds/],
  ])('for the options %j', async (options, message) => {
    await expect(define({ format: '{yyyy}{seq:4}', ...options })).rejects.toThrow(message);
  });
});

describe('a call', () => {
  it('is refused for a bad argument, and uses up nothing', async () => {
    const [plain, scoped] = [await define({ format: '{seq:3}' }), await define({ format: '{scope}{seq:3}' })];
    const calls = [
      plain.next({ scope: 'a' }),
      plain.next('a'),
      ...[-1, 1.5, NaN, '3', 100_001].map((count) => plain.nextMany(count)),
      ...[undefined, null, '', 1.5, 'a\0', 'x'.repeat(129)].map((scope) => scoped.next({ scope })),
    ];
    const codes = await Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    expect(new Set(codes)).toEqual(new Set(['INVALID_ARGUMENT']));
    expect(await plain.nextMany(0)).toEqual([]);
    expect(await plain.next()).toBe('001');
  });
});

describe('parse', () => {
  it('reads every part back', async () => {
    const serial = await define({ format: '{{{scope}}}.{yyMMddHH}-{seq:4}/x' });
    expect(serial.parse('{W-1}.28022923-0042/x')).toEqual({
      ...{ prefix: '{W-1}.28022923-', suffix: '/x', width: 4, maxWidth: 4 },
      ...{ scope: 'W-1', year: 2028, month: 2, day: 29, hour: 23, sequence: 42 },
    });
  });

  it.each([
    'A20270230-001',
    'A20270229-001',
    'A20271232-001',
    'A20270100-001',
    'A20270001-001',
    'A20271301-001',
    'A20270101-000',
    'A20270101-0001',
    'a20270101-001',
    '',
    7,
    null,
  ])('refuses %j, which the serial cannot issue', async (text) => {
    const serial = await define({ format: 'A{yyyyMMdd}-{seq:3}', onOverflow: 'widen' });
    expect(serial.tryParse(text)).toBeNull();
    expect(() => serial.parse(text)).toThrow(expect.objectContaining({ code: 'SERIAL_MALFORMED' }));
  });

  it('refuses extra zeros before a sequence that may widen', async () => {
    const serial = await define({ format: 'A-{seq:2}', onOverflow: 'widen' });
    expect(['A-01', 'A-100', 'A-010'].map((text) => serial.tryParse(text)?.sequence)).toEqual([
      1,
      100,
      undefined,
    ]);
  });

  it('refuses the 24th hour, and a date part that is shown twice with two values', async () => {
    const serial = await define({ format: '{yyyy}/{yyMMddHH}-{seq:1}' });
    expect(serial.parse('2127/27123123-1').year).toBe(2127);
    expect(['2027/27123124-1', '2027/28123123-1'].map((text) => serial.tryParse(text))).toEqual([null, null]);
  });

  it('finds the scope and sequence of any number of any accepted format, so no two share a text', () => {
    const text = fc.string({ unit: fc.constantFrom('1', '0', '-', 'A', '.'), maxLength: 2 });
    const fields = fc.shuffledSubarray(['{scope}', '{yyyy}', '{yyMM}', '{seq:2}'], { minLength: 3 });
    const formats = fc
      .tuple(fields, fc.array(text, { minLength: 4, maxLength: 4 }))
      .map(([parts, texts]) => parts.map((part, at) => texts[at] + part).join(''));
    const overflows = fc.constantFrom('throw', 'widen');
    fc.assert(
      fc.property(
        formats,
        overflows,
        text,
        fc.integer({ min: 1, max: 1999 }),
        (source, onOverflow, scope, sequence) => {
          let format: Format;
          try {
            format = new Format('test', { format: source, onOverflow, timeZone: 'UTC' } as never);
          } catch {
            return fc.pre(false);
          }
          fc.pre(scope !== '');
          sequence = onOverflow === 'widen' ? sequence : (sequence % 99) + 1;
          const period = format.period({ year: 2031, month: 11 }, scope);
          const parsed = format.parse(render(period, sequence));
          expect([parsed?.prefix, parsed?.scope, parsed?.sequence]).toEqual([
            period.prefix,
            period.scope,
            sequence,
          ]);
        },
      ),
      { seed: 4, numRuns: 1000 },
    );
  });
});
