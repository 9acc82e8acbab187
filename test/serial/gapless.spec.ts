import { DATABASES } from '../support/servers.js';
import { times } from '../support/wait.js';
import { atOnce, oneTo, serialApp, sorted } from './support.js';

const INVOICE = { mode: 'gapless', format: '{seq:6}' } as const;
const undo = new Error('undo');

describe.each(DATABASES)('a gapless serial on $name', ({ newDatabase }) => {
  async function setUp(database?: string, options = {}) {
    const { serials, dataSource, store } = await serialApp({ database: database ?? (await newDatabase()) });
    return { dataSource, store, serial: serials.define('invoice', { ...INVOICE, ...options }) };
  }

  it('is consecutive among the commits of two apps, also when the very first transaction rolls back', async () => {
    const database = await newDatabase();
    const apps = [await setUp(database), await setUp(database)];
    let taken = 0;
    const results = await Promise.allSettled(
      times(60, (at) => {
        const { dataSource, serial } = apps[at % 2];
        return dataSource.transaction(async (tx) => {
          const number = await serial.next({ tx });
          if (taken++ % 3 === 0) throw undo;
          return number;
        });
      }),
    );
    const committed = results.filter((result) => result.status === 'fulfilled').map(({ value }) => value);
    expect(sorted(committed)).toEqual(oneTo(40));
  });

  it('gives different numbers to concurrent calls of one transaction', async () => {
    const { dataSource, serial } = await setUp();
    const numbers = await dataSource.transaction((tx) => atOnce(serial, 5, { tx }));
    expect(numbers.map(Number)).toEqual(oneTo(5));
  });

  it('takes back the numbers of a savepoint that rolls back', async () => {
    const { dataSource, serial } = await setUp();
    const numbers = await dataSource.transaction(async (tx) => {
      const first = await serial.next({ tx });
      const inner = tx.transaction((nested) =>
        serial.nextMany(3, { tx: nested }).then(() => Promise.reject(undo)),
      );
      await expect(inner).rejects.toBe(undo);
      return [first, ...(await serial.nextMany(2, { tx }))];
    });
    expect(numbers.map(Number)).toEqual(oneTo(3));
  });

  it('starts again in a new year of SQL’s clock', async () => {
    const { dataSource, serial, store } = await setUp(undefined, {
      format: '{yyyy}/{seq:3}',
      timeZone: 'Europe/Berlin',
    });
    const at = (time: string) => {
      store.now = async () => Date.parse(time);
      return dataSource.transaction((tx) => serial.next({ tx }));
    };
    const numbers = [
      await at('2030-12-31T22:59Z'),
      await at('2030-12-31T23:00Z'),
      await at('2030-12-31T22:59Z'),
    ];
    expect(numbers).toEqual(['2030/001', '2031/001', '2030/002']);
  });

  it('rejects a call with no open transaction', async () => {
    const { dataSource, serial } = await setUp();
    for (const options of [undefined, { tx: dataSource.manager }]) {
      await expect(serial.next(options)).rejects.toMatchObject({ code: 'NOT_IN_TRANSACTION' });
    }
  });
});
