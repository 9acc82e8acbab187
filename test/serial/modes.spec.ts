import fc from 'fast-check';
import { RedisToolkitModule, type SerialStore } from 'nestjs-redis-toolkit';
import { createApp } from '../support/app.js';
import { DATABASES, newDatabase } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { atOnce, duplicatesIn, holdUpdates, inTurn, oneTo, serialApp, sorted } from './support.js';

const MODES = ['ordered', 'segment', 'gapless'];

/** Gives each call a transaction of its own, which every mode accepts. */
function inTransactions({ serials, dataSource }, name: string, options) {
  const serial = serials.define(name, options);
  return {
    next: (more?) => dataSource.transaction((tx) => serial.next({ ...more, tx })),
    nextMany: (count: number) => dataSource.transaction((tx) => serial.nextMany(count, { tx })),
  };
}

describe.each(DATABASES)('on $name', ({ newDatabase }) => {
  it('thirty transactions on a pool of ten each take a number of each mode', async () => {
    const { serials, dataSource } = await serialApp({
      database: await newDatabase(),
      typeorm: { poolSize: 10 },
    });
    const handles = MODES.map((mode) =>
      serials.define(mode, { mode, format: '{yyyy}{seq:4}', timeZone: 'UTC' }),
    );
    handles.push(serials.define('snowflake', { mode: 'snowflake' }));
    for (const serial of handles) {
      const numbers = await Promise.all(times(30, () => dataSource.transaction((tx) => serial.next({ tx }))));
      expect(new Set(numbers).size).toBe(30);
    }
  });

  it('a full sequence issues its last number and then throws, or widens if asked', async () => {
    const app = await serialApp({ database: await newDatabase() });
    const warnings = recordEvents('serial-nearly-full');
    for (const mode of MODES) {
      const full = inTransactions(app, mode, { mode, format: '{seq:3}', startAfter: 890 });
      await full.nextMany(104);
      await expect(full.nextMany(6)).rejects.toMatchObject({ code: 'SERIAL_EXHAUSTED' });
      const results = await Promise.all(times(8, () => full.next().catch(({ code }) => code)));
      expect(results.sort()).toEqual([
        '995',
        '996',
        '997',
        '998',
        '999',
        ...times(3, () => 'SERIAL_EXHAUSTED'),
      ]);

      const options = { mode, format: 'A{seq:2}', startAfter: 98, onOverflow: 'widen' };
      expect(await inTurn(inTransactions(app, `wide ${mode}`, options), 3)).toEqual(['A99', 'A100', 'A101']);
    }
    expect(warnings.map(({ name }) => name)).toEqual(MODES);
  });

  it('15-digit sequences are exact', async () => {
    const app = await serialApp({ database: await newDatabase() });
    const startAfter = 999_999_999_999_949;
    for (const mode of MODES) {
      const serial = inTransactions(app, mode, { mode, format: '{seq:15}', startAfter });
      const numbers = [...(await inTurn(serial, 20)), ...(await serial.nextMany(30))];
      expect(numbers).toEqual(oneTo(50).map((step) => String(startAfter + step)));
      await expect(serial.next()).rejects.toMatchObject({ code: 'SERIAL_EXHAUSTED' });
    }
  });

  it('each scope counts on its own and shows in the number as it was typed', async () => {
    const app = await serialApp({ database: await newDatabase() });
    const scopes = ['a', 'A', 'a ', 'a1', '仓库😀', "'; --?", '{seq}', '$&', 7];
    for (const mode of MODES) {
      const serial = inTransactions(app, mode, { mode, format: '{scope}{seq:3}' });
      const numbers = await Promise.all(scopes.map((scope) => serial.next({ scope })));
      expect(numbers).toEqual(scopes.map((scope) => `${scope}001`));
      expect(await serial.next({ scope: '7' })).toBe('7002');
    }
  });

  it('no number repeats when the mode, width, overflow or Redis prefix changes, even side by side', async () => {
    const database = await newDatabase();
    const versions = [
      ...[...MODES, 'ordered'].map((mode) => ({ mode, format: 'N{seq:4}' })),
      { format: 'N{seq:2}', onOverflow: 'widen' },
    ];
    const running = [];
    const numbers: string[] = [];
    for (const options of versions) {
      running.push(inTransactions(await serialApp({ database }), 'order', options));
      numbers.push(...(await Promise.all(running.map((serial) => inTurn(serial, 15)))).flat());
    }
    expect(duplicatesIn(numbers.map((number) => Number(number.slice(1))))).toBe(0);
  });

  it('an app does not start with a format that could repeat an earlier one’s numbers', async () => {
    const database = await newDatabase();
    const start = (format: string) =>
      createApp({
        database,
        imports: [RedisToolkitModule.forFeature({ serials: { order: { format, timeZone: 'UTC' } } })],
      });
    const { serials } = await serialApp({ database });
    await serials.define('order', { format: 'A{yyyyMM}{seq:6}', timeZone: 'UTC' }).next();
    await start('A{yyyyMMdd}{seq:5}');
    await start('A{yyyyMMdd}-{seq:3}');

    // An app whose start-up failed cannot be closed, so the hook is called by hand.
    const next = await serialApp({ database });
    const serial = next.serials.define('order', { format: 'A{yyyyMMdd}{seq:4}', timeZone: 'UTC' });
    await expect(next.serials.onApplicationBootstrap()).rejects.toMatchObject({ code: 'SERIAL_CONFLICT' });
    await expect(serial.next()).rejects.toMatchObject({ code: 'SERIAL_CONFLICT' });
  });
});

describe('a segment serial', () => {
  it('has the next range in hand before it needs it', async () => {
    const { serials, store } = await serialApp({ database: await newDatabase() });
    const ranges = recordEvents('serial-range-reserved');
    const serial = serials.define('order', { mode: 'segment', format: '{seq:6}' });
    const numbers = await inTurn(serial, 6);
    await eventually(() => ranges.length === 2);
    const release = holdUpdates(store);
    numbers.push(...(await inTurn(serial, 10)));
    release();
    numbers.push(...(await atOnce(serial, 5000)));
    expect(sorted(numbers)).toEqual(oneTo(5016));
  });
});

describe('with a store of the user’s own', () => {
  function memoryStore(): SerialStore {
    const entries = new Map();
    return {
      now: async () => Date.parse('2020-01-01'),
      async update({ name, id }, change) {
        const key = `row ${name} ${id}`;
        entries.set(key, change(entries.get(key) ?? { last: 0, owner: '', first: 0 }));
      },
      async claim({ name, id }, layout) {
        const key = `claim ${name} ${id}`;
        if (!entries.has(key)) entries.set(key, layout);
        return entries.get(key);
      },
    };
  }

  it('no series of formats and scopes repeats a number', async () => {
    const apps = [await serialApp(), await serialApp(), await serialApp()];
    const heads = fc.constantFrom('', '1', '11', '{scope}', '1{scope}', '{scope}-');
    const version = fc.record({
      format: fc
        .tuple(heads, fc.constantFrom('{seq:1}', '{seq:2}', '{seq:3}'), fc.constantFrom('', '1'))
        .map((parts) => parts.join('')),
      onOverflow: fc.constantFrom('throw', 'widen'),
      scope: fc.constantFrom('1', '11', '1-'),
    });
    let runs = 0;
    let conflicts = 0;
    await fc.assert(
      fc.asyncProperty(fc.tuple(version, version, version), async (versions) => {
        const [name, store, numbers] = [`run ${runs++}`, memoryStore(), [] as string[]];
        for (const [at, { scope, ...options }] of versions.entries()) {
          try {
            const serial = apps[at].serials.define(name, { ...options, store, mode: 'segment' });
            const call = options.format.includes('scope') ? { scope } : {};
            for (let count = 0; count < 150; count++) numbers.push(await serial.next(call));
          } catch (error) {
            if (!/^(SERIAL_(CONFLICT|EXHAUSTED)|INVALID_OPTIONS)$/.test(error.code)) throw error;
            if (error.code === 'SERIAL_CONFLICT') conflicts++;
          }
        }
        expect(duplicatesIn(numbers)).toBe(0);
      }),
      { seed: 4, numRuns: 150 },
    );
    expect(conflicts).toBeGreaterThan(0);
  });

  it('a process keeps a bounded number of scopes, and one that it dropped does not repeat', async () => {
    const { serials } = await serialApp();
    const serial = serials.define('order', {
      mode: 'segment',
      format: '{scope}-{seq:4}',
      store: memoryStore(),
    });
    for (let scope = 0; scope <= 10_000; scope++) await serial.next({ scope });
    expect(await serial.next({ scope: 10_000 })).toBe('10000-0002');
    expect(await serial.next({ scope: 0 })).toBe('0-0011');
  });
});
