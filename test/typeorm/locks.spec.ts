import { DataSource } from 'typeorm';
import { afterCommit, TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { atomically } from '../../src/typeorm/sql/atomically.js';
import { StorePool } from '../../src/typeorm/sql/store-pool.js';
import { aborted, codeOf, lockApp, occupancy } from '../lock/support.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { Note } from './note.js';

const RR = 'REPEATABLE READ';
const fail = () => Promise.reject(new Error('failed'));

/** The racy way to number rows, which only a lock makes right. */
async function insertNext(manager) {
  const id = (await manager.count(Note)) + 1;
  await manager.insert(Note, { id });
  return id;
}

describe.each(DATABASES)('locks in transactions on $name', ({ newDatabase, dialect }) => {
  async function setUp(typeorm = {}) {
    const proxy = await faultProxy(await newDatabase());
    const base = await lockApp({ database: proxy.url, typeorm: { entities: [Note], ...typeorm } });
    const dataSource = base.app.get(DataSource);
    const transactions = base.app.get(TransactionRunner);
    const redis = redisClient();
    return {
      ...base,
      proxy,
      dataSource,
      transactions,
      forget: (key) => redis.del(base.redisKey(key)),
      count: () => dataSource.manager.count(Note),
      /** A transaction that has its lock and has inserted a row, and waits to commit. */
      async holding(options, work = insertNext) {
        const [inside, finish] = [gate(), gate()];
        const done = transactions.run(options, async (manager) => {
          await work(manager);
          inside.open();
          await finish.opened;
        });
        await Promise.race([inside.opened, done]);
        return () => (finish.open(), done);
      },
      /** Resolves once a transaction has found the database's lock busy. */
      blocked() {
        const tries = new Map();
        const seen = gate();
        dataSource.subscribers.push({
          beforeQuery({ query, queryRunner }) {
            if (!query.includes('AS done')) return;
            tries.set(queryRunner, (tries.get(queryRunner) ?? 0) + 1);
            if (tries.get(queryRunner) > 1) seen.open();
          },
        });
        return seen.opened;
      },
      /** Runs on a connection outside the pool, where a leaked session lock would not be re-entered. */
      async elsewhere(key) {
        const other = await new DataSource({ ...dataSource.options, synchronize: false }).initialize();
        onCleanup(() => other.destroy());
        return codeOf(transactions.run({ lock: key, dataSource: other, wait: '3s' }, () => undefined));
      },
    };
  }

  it.each([RR, 'READ COMMITTED', 'SERIALIZABLE'] as const)(
    'gives concurrent transactions distinct numbers at %s, however the lock is tied',
    async (isolation) => {
      const { transactions, dataSource, locks, isFree } = await setUp({ poolSize: 20 });
      const ways = [
        () => transactions.run({ lock: 'n', isolation }, insertNext),
        () =>
          dataSource.transaction(isolation, async (tx) => {
            await (await locks.acquire('n', { tx })).release();
            return insertNext(tx);
          }),
        () => dataSource.transaction(isolation, (tx) => locks.withLock('n', () => insertNext(tx), { tx })),
        () =>
          dataSource.transaction(isolation, async (tx) => {
            await using lock = await locks.acquire('n');
            lock.releaseAfter(tx);
            return await insertNext(tx);
          }),
      ];
      const ids = await Promise.all(times(12, (at) => ways[at % 4]!()));
      expect(ids.sort((a, b) => a - b)).toEqual(times(12, (at) => at + 1));
      expect(await isFree('n')).toBe(true);
    },
  );

  it('lets twelve transactions wait for a lock without taking the pool from its holder', async () => {
    const { transactions, queued, count } = await setUp({ poolSize: 2 });
    const work = async (manager) => {
      if ((await insertNext(manager)) === 1) await queued('n', 11);
      await count();
    };
    await Promise.all(times(12, () => transactions.run({ lock: 'n' }, work)));
    expect(await count()).toBe(12);
  });

  it('keeps a second holder out after Redis forgets, and shows it what the first wrote', async () => {
    const { transactions, dataSource, locks, holding, forget, blocked } = await setUp();
    const ways = [
      () => transactions.run({ lock: 'n', isolation: RR }, insertNext),
      () => dataSource.transaction(RR, (tx) => locks.acquire('n', { tx }).then(() => insertNext(tx))),
      async () => {
        const lock = await locks.acquire('n');
        return dataSource.transaction(RR, (tx) => (lock.releaseAfter(tx), insertNext(tx)));
      },
    ];
    for (const [at, way] of ways.entries()) {
      const commit = await holding({ lock: 'n', isolation: RR });
      await forget('n');
      const waiting = blocked();
      const second = way();
      await waiting;
      await commit();
      expect(await second).toBe(2 * at + 2);
    }
  });

  it('does not read from a snapshot that the locking statement itself fixed', async () => {
    const { transactions, holding, forget, blocked } = await setUp();
    const commit = await holding({ lock: 'n' });
    await forget('n');
    const waiting = blocked();
    const second = transactions.run({ lock: ['a', 'n'], isolation: RR }, (tx) => tx.count(Note));
    await waiting;
    await commit();
    expect(await second).toBe(1);
  });

  it('excludes a transaction of an app with another prefix', async () => {
    const { holding, proxy } = await setUp();
    const other = await lockApp({ database: proxy.url });
    const commit = await holding({ lock: 'n' });
    const attempt = other.app.get(TransactionRunner).run({ lock: 'n', wait: '30ms' }, fail);
    await expect(attempt).rejects.toThrow('in the database');
    await commit();
  });

  it('agrees with Redis that keys differing in case or a trailing space are different', async () => {
    const { holding } = await setUp();
    const keys = ['key', 'KEY', 'key ', "'; --?"];
    const commits = await Promise.all(
      keys.map((lock) => holding({ lock, wait: '0s' }, (tx) => tx.count(Note))),
    );
    expect(await Promise.all(commits.map((commit) => codeOf(commit())))).toEqual(keys.map(() => 'ok'));
  });

  it('takes the most keys that one lock may have', async () => {
    const { transactions, elsewhere } = await setUp();
    expect(await transactions.run({ lock: times(256, String), isolation: RR }, insertNext)).toBe(1);
    expect(await elsewhere(times(256, String))).toBe('ok');
  });

  it('runs a statement that races with the lock once, inside the transaction', async () => {
    const { dataSource, locks, count } = await setUp();
    const lock = await locks.acquire('n');
    await dataSource.transaction(RR, (tx) => (lock.releaseAfter(tx), tx.insert(Note, { id: 1 })));
    expect(await count()).toBe(1);
  });

  it('fails a transaction whose releaseAfter cannot get the backstop', async () => {
    const { dataSource, locks, holding, forget, count } = await setUp();
    const commit = await holding({ lock: 'n' }, (tx) => tx.count(Note));
    await forget('n');
    const lock = await locks.acquire('n', { wait: '20ms' });
    const work = dataSource.transaction((tx) => (lock.releaseAfter(tx), codeOf(tx.insert(Note, { id: 1 }))));
    expect([await codeOf(work), await count()]).toEqual(['LOCK_BUSY', 0]);
    await commit();
  });

  it('lets readers share the backstop, and keeps them apart from a writer', async () => {
    const { transactions, holding, forget, elsewhere } = await setUp();
    const attempt = (options) => codeOf(transactions.run({ lock: 'n', wait: '30ms', ...options }, () => 0));
    const readers = await Promise.all(
      times(2, () => holding({ lock: 'n', shared: true }, (tx) => tx.count(Note))),
    );
    await forget('n');
    expect(await attempt({})).toBe('LOCK_BUSY');
    for (const commit of readers) await commit();
    const commit = await holding({ lock: 'n' });
    await forget('n');
    expect(await attempt({ shared: true })).toBe('LOCK_BUSY');
    await commit();
    expect(await elsewhere('n')).toBe('ok');
  });

  it('refuses a lock once the snapshot is fixed, and names the safe order', async () => {
    const { dataSource, locks, isFree } = await setUp();
    const late = (tx) => tx.count(Note).then(() => locks.acquire('n', { tx }));
    await expect(dataSource.transaction(RR, late)).rejects.toMatchObject({
      code: 'SNAPSHOT_FIXED',
      message: expect.stringContaining('transactions.run({ lock })'),
    });
    expect(await codeOf(dataSource.transaction('READ COMMITTED', late))).toBe('ok');
    expect(await codeOf(dataSource.transaction(late))).toBe(dialect === 'mysql' ? 'SNAPSHOT_FIXED' : 'ok');
    const lateTie = dataSource.transaction(RR, async (tx) => {
      await insertNext(tx);
      (await locks.acquire('n')).releaseAfter(tx);
    });
    expect([await codeOf(lateTie), await isFree('n')]).toEqual(['SNAPSHOT_FIXED', true]);
  });

  it("counts a store's write and a stream as statements that fix the snapshot", async () => {
    const { app, dataSource, locks, count } = await setUp();
    const lateAfter = (first) =>
      dataSource.transaction(RR, (tx) => first(tx).then(() => codeOf(locks.acquire('n', { tx }))));
    const write = (tx) =>
      atomically(app.get(StorePool), tx, (sql) => sql.execute('INSERT INTO note (id) VALUES (1)'));
    expect([await lateAfter(write), await count()]).toEqual(['SNAPSHOT_FIXED', 1]);
    // On PostgreSQL a stream needs a package of its own.
    if (dialect !== 'mysql') return;
    const read = async (tx) => (await tx.queryRunner.stream('SELECT id FROM note')).toArray();
    expect(await lateAfter(read)).toBe('SNAPSHOT_FIXED');
  });

  it('refuses a late tie, whose snapshot may have missed a holder that Redis forgot', async () => {
    const { dataSource, locks, holding, forget } = await setUp();
    const commit = await holding({ lock: 'n' });
    await forget('n');
    const stale = locks.withLock('n', (lock) =>
      dataSource.transaction(RR, async (tx) => {
        await tx.count(Note);
        await commit();
        lock.releaseAfter(tx);
        return tx.count(Note);
      }),
    );
    expect(await codeOf(stale)).toBe('SNAPSHOT_FIXED');
  });

  it('ends a wait in the database with the signal', async () => {
    const { transactions, holding, forget, blocked } = await setUp();
    const commit = await holding({ lock: 'n' });
    await forget('n');
    const stopper = new AbortController();
    void blocked().then(() => stopper.abort(new Error('gave up')));
    const code = await codeOf(transactions.run({ lock: 'n', wait: '3s', signal: stopper.signal }, fail));
    await commit();
    expect(code).toBe('gave up');
  });

  it('releases the lock before any hook runs', async () => {
    const { dataSource, locks } = await setUp();
    let code;
    await dataSource.transaction(async (tx) => {
      afterCommit(tx, async () => (code = await codeOf(locks.withLock('n', () => 0, { wait: '0s' }))));
      await locks.acquire('n', { tx });
    });
    expect(code).toBe('ok');
  });

  it('accepts a late tie at READ COMMITTED, unless Redis has lost the lock', async () => {
    const { dataSource, locks, forget, count } = await setUp();
    const run = (between) =>
      locks.withLock('n', (lock) =>
        dataSource.transaction('READ COMMITTED', async (tx) => {
          await insertNext(tx);
          await between();
          lock.releaseAfter(tx);
        }),
      );
    expect([await codeOf(run(() => 0)), await codeOf(run(() => forget('n')))]).toEqual(['ok', 'LOCK_LOST']);
    expect(await count()).toBe(1);
  });

  it('keeps savepoints, settings and earlier locks when a fresh transaction takes a lock', async () => {
    const { dataSource, locks, forget, transactions, count } = await setUp();
    await dataSource.transaction(RR, async (tx) => {
      if (dialect === 'postgres') await tx.query("SET LOCAL application_name = 'kept'");
      await locks.acquire('a', { tx });
      const inner = tx.transaction(async () => {
        await locks.acquire('b', { tx });
        await insertNext(tx);
        await fail();
      });
      expect(await codeOf(inner)).toBe('failed');
      if (dialect === 'postgres') {
        const settings =
          "SELECT current_setting('application_name') a, current_setting('transaction_isolation') b";
        expect(await tx.query(settings)).toEqual([{ a: 'kept', b: 'repeatable read' }]);
      }
      for (const lock of ['a', 'b']) {
        await forget(lock);
        expect(await codeOf(transactions.run({ lock, wait: '20ms' }, fail))).toBe('LOCK_BUSY');
      }
    });
    expect(await count()).toBe(0);
  });

  it('holds a lock that was taken in a rolled-back savepoint until the transaction ends', async () => {
    const { dataSource, locks, forget, transactions, isFree } = await setUp();
    await dataSource.transaction('READ COMMITTED', async (tx) => {
      await codeOf(
        tx.transaction(() => codeOf(tx.transaction(() => locks.acquire('n', { tx }).then(fail))).then(fail)),
      );
      expect(await isFree('n')).toBe(false);
      await forget('n');
      expect(await codeOf(transactions.run({ lock: 'n', wait: '20ms' }, fail))).toBe('LOCK_BUSY');
    });
  });

  it('re-enters by transaction and by call chain, with callbacks taking turns', async () => {
    const { transactions, dataSource, locks, isFree } = await setUp();
    const seen = occupancy();
    const nested = async (tx) => {
      const handles = await Promise.all(times(2, () => locks.acquire('n', { tx })));
      await Promise.all(
        times(3, () => locks.withLock('n', () => locks.withLock('n', () => seen.inside(), { tx }), { tx })),
      );
      expect(handles[0]!.token).toBe(handles[1]!.token);
    };
    await dataSource.transaction(nested);
    await locks.withLock('n', () => dataSource.transaction(nested));
    await transactions.run({ lock: 'n' }, async (tx, lock) => {
      await nested(tx);
      expect(await locks.withLock('n', ({ token }) => token)).toBe(lock.token);
      afterCommit(tx, () => transactions.run({ lock: 'n' }, insertNext));
    });
    expect([seen.most, await isFree('n'), await dataSource.manager.count(Note)]).toEqual([1, true, 1]);
  });

  it('leaves no lock in the pool after a commit, a rollback, a timed-out wait or an early release', async () => {
    const { transactions, dataSource, locks, holding, forget, elsewhere } = await setUp();
    await transactions.run({ lock: 'a', isolation: RR }, insertNext);
    await codeOf(transactions.run({ lock: 'b', isolation: RR }, fail));

    const commit = await holding({ lock: 'd' });
    await forget('d');
    await dataSource.transaction(RR, async (tx) => {
      expect(await locks.tryAcquire(['c', 'd'], { tx, wait: '20ms' })).toBeNull();
      await tx.insert(Note, { id: 100 });
    });
    await commit();

    const runner = dataSource.createQueryRunner();
    await runner.startTransaction(RR);
    await locks.acquire('e', { tx: runner });
    await runner.release();
    expect(await elsewhere(['a', 'b', 'c', 'd', 'e'])).toBe('ok');
  });

  it('closes a connection whose session locks could not be given back', async () => {
    const { transactions, dataSource, elsewhere } = await setUp();
    const createQueryRunner = dataSource.driver.createQueryRunner.bind(dataSource.driver);
    dataSource.driver.createQueryRunner = (mode) => {
      const runner = createQueryRunner(mode);
      const query = runner.query.bind(runner);
      runner.query = (text, ...rest) =>
        query(text.replace(/ROLLBACK AND CHAIN|^DO RELEASE/, 'SELECT broken()'), ...rest);
      return runner;
    };
    const code = await codeOf(transactions.run({ lock: 'n', isolation: RR }, () => undefined));
    dataSource.driver.createQueryRunner = createQueryRunner;
    expect([code === 'ok', await elsewhere('n')]).toEqual([dialect === 'mysql', 'ok']);
    expect(await transactions.run({ lock: 'n' }, insertNext)).toBe(1);
  });

  it('makes the next holder wait for a COMMIT whose outcome is unknown', async () => {
    const { transactions, proxy, blocked } = await setUp();
    const delayed = proxy.delayRequest(/COMMIT/);
    await expect(transactions.run({ lock: 'n', isolation: RR }, insertNext)).rejects.toThrow();
    const waiting = blocked();
    const next = transactions.run({ lock: 'n', isolation: RR }, insertNext);
    await waiting;
    await (
      await delayed
    )();
    // MySQL's lock lasts until the server sees the old connection close.
    if (dialect === 'mysql') await transactions.run((manager) => killLockHolder(manager));
    expect(await next).toBe(2);
  });

  it('releases the lock when the connection dies', async () => {
    const { transactions, proxy, isFree, elsewhere } = await setUp();
    const work = transactions.run({ lock: 'n' }, (manager) => (proxy.cut(), insertNext(manager)));
    await expect(work).rejects.toThrow();
    expect([await isFree('n'), await elsewhere('n')]).toEqual([true, 'ok']);
  });

  it('rolls back work that outlived its lock, but never calls a commit failed', async () => {
    const { transactions, forget, count } = await setUp();
    const losses = recordEvents('lock-lost');
    const outlived = transactions.run(
      { lock: 'n', lease: '300ms', watchdog: false },
      async (manager, lock) => {
        await insertNext(manager);
        await aborted(lock.signal);
      },
    );
    expect([await codeOf(outlived), await count()]).toEqual(['LOCK_LOST', 0]);
    await transactions.run({ lock: 'n' }, (manager) => forget('n').then(() => insertNext(manager)));
    expect([await count(), losses.length]).toEqual([1, 2]);
  });

  it('gives back a lock that arrives after its transaction has ended', async () => {
    const { dataSource, locks, queued, isFree } = await setUp();
    const first = await locks.acquire('n');
    let late;
    await dataSource.transaction(async (tx) => {
      late = codeOf(locks.acquire('n', { tx }));
      await queued('n', 1);
    });
    await first.release();
    expect(await late).toBe('NOT_IN_TRANSACTION');
    await eventually(() => isFree('n'));
  });

  it('refuses wrong options instead of running unlocked', async () => {
    const { transactions, dataSource, locks } = await setUp();
    for (const options of [
      { locks: 'n' },
      { lock: 'n', isolation: 'strict' },
      { lock: 'n', ttl: '1s' },
      { lock: null },
      { lock: undefined },
    ]) {
      expect(await codeOf(transactions.run(options as never, fail))).toBe('INVALID_ARGUMENT');
    }
    expect(await codeOf(locks.acquire('n', { tx: dataSource.manager }))).toBe('NOT_IN_TRANSACTION');
  });
});

async function killLockHolder(manager) {
  const { mysqlLock } = await import('../../src/typeorm/lock/advisory.js');
  const gateName = /'.*'/.exec(mysqlLock('n', false, manager.dataSource.driver.database).unpin)![0];
  const [{ id }] = await manager.query(`SELECT IS_USED_LOCK(${gateName}) AS id`);
  await manager.query(`KILL ${id}`);
}
