import { setTimeout as sleep } from 'node:timers/promises';
import { RedisLocks } from 'nestjs-redis-toolkit';
import { DATABASES } from '../support/servers.js';
import { gate, times } from '../support/wait.js';
import { atOnce, oneTo, serialApp, sorted } from './support.js';

const INVOICE = { mode: 'gapless', format: '{seq:6}' } as const;
const undo = new Error('undo');

describe.each(DATABASES)('a gapless serial on $name', ({ newDatabase, dialect }) => {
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

  it('reports a commit only for a number that was kept, when the caller catches an error of SQL', async () => {
    const { dataSource, serial } = await setUp();
    const outcome = await dataSource
      .transaction(async (tx) => {
        const number = await serial.next({ tx });
        await tx.query('SELECT * FROM no_such_table').catch(() => undefined);
        return number;
      })
      .catch(({ code }) => code);
    const next = await dataSource.transaction((tx) => serial.next({ tx }));
    expect([outcome, next]).toEqual(
      dialect === 'postgres' ? ['TRANSACTION_ABORTED', '000001'] : ['000001', '000002'],
    );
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

  /** Takes a number and fails without waiting for it, as `Promise.all` does when its other work fails. */
  async function abandonCall(manager, serial, when: 'locking' | 'starting') {
    let call!: Promise<unknown>;
    const failed = manager.transaction(async (tx) => {
      const locking = gate();
      const query = tx.queryRunner.query;
      tx.queryRunner.query = (statement: string, ...rest) => {
        if (statement.includes('redis_toolkit_serials')) locking.open();
        return query(statement, ...rest);
      };
      call = serial.next({ tx }).catch(() => undefined);
      if (when === 'locking') await locking.opened;
      throw undo;
    });
    await expect(failed).rejects.toBe(undo);
    await call;
  }

  it('repeats no number when transactions roll back in the middle of a call', async () => {
    const { dataSource, serial } = await setUp();
    const take = () => dataSource.transaction((tx) => serial.next({ tx }));
    const numbers = await Promise.all(
      times(90, (at) => (at % 3 === 1 ? abandonCall(dataSource, serial, 'locking') : take())),
    );
    expect(sorted(numbers.filter(Boolean))).toEqual(oneTo(60));
  });

  it.each(['locking', 'starting'] as const)(
    'leaves no gap when a transaction or a savepoint rolls back while a call is %s',
    async (when) => {
      const { dataSource, serial } = await setUp();
      await abandonCall(dataSource, serial, when);
      await dataSource.transaction((tx) => abandonCall(tx, serial, when));
      expect(await dataSource.transaction((tx) => serial.next({ tx }))).toBe('000001');
    },
  );

  it.each(['transaction', 'savepoint'])(
    "leaves no gap when a %s rolls back while a subscriber delays the call's write",
    async (scope) => {
      const { dataSource, serial } = await setUp();
      const writing = gate();
      dataSource.subscribers.push({
        async beforeQuery({ query }) {
          if (!query.includes('SET last_taken')) return;
          writing.open();
          await sleep(50);
        },
      });
      const abandon = async (manager) => {
        let call!: Promise<unknown>;
        const failed = manager.transaction(async (tx) => {
          call = serial.next({ tx }).catch(() => undefined);
          await writing.opened;
          throw undo;
        });
        await expect(failed).rejects.toBe(undo);
        await call;
      };
      await (scope === 'savepoint' ? dataSource.transaction(abandon) : abandon(dataSource));
      expect(await dataSource.transaction((tx) => serial.next({ tx }))).toBe('000001');
    },
  );

  it('leaves no gap when a call starts counting behind the rollback of a savepoint that tied locks', async () => {
    const { app, serials, dataSource, store } = await serialApp({ database: await newDatabase() });
    const serial = serials.define('invoice', INVOICE);
    const take = () => dataSource.transaction((tx) => serial.next({ tx }));
    await take();
    const rolledBack = gate();
    const update = store.update.bind(store);
    store.update = (...args) => rolledBack.opened.then(() => update(...args));
    dataSource.subscribers.push({
      afterQuery: ({ query }) => void (query.startsWith('ROLLBACK TO') && rolledBack.open()),
    });
    await dataSource.transaction('READ COMMITTED', async (manager) => {
      let call!: Promise<unknown>;
      const failed = manager.transaction(async (tx) => {
        for (const key of ['a', 'b']) await app.get(RedisLocks).acquire(key, { tx });
        call = serial.next({ tx }).catch(() => undefined);
        throw undo;
      });
      await expect(failed).rejects.toBe(undo);
      await call;
    });
    expect(await take()).toBe('000002');
  });

  it('refuses a manager that is not passed as { tx }', async () => {
    const { dataSource, serial } = await setUp(undefined, { mode: 'segment' });
    await dataSource.transaction(async (manager) => {
      for (const options of [manager, { manager }] as never[]) {
        await expect(serial.next(options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
        await expect(serial.nextMany(2, options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
      }
    });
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
