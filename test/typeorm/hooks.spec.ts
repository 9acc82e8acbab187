import { DataSource } from 'typeorm';
import { afterCommit, afterCompletion, afterRollback, trackTransactions } from 'nestjs-redis-toolkit/typeorm';
import { requireTransaction } from '../../src/typeorm/transaction/track.js';
import { createApp } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES } from '../support/servers.js';
import { gate, recordEvents } from '../support/wait.js';
import { Note } from './note.js';

const fail = () => Promise.reject(new Error('the work failed'));

describe.each(DATABASES)('transaction hooks on $name', ({ newDatabase, dialect }) => {
  async function setUp(typeorm = {}) {
    const proxy = await faultProxy(await newDatabase());
    const app = await createApp({ database: proxy.url, typeorm: { entities: [Note], ...typeorm } });
    const dataSource = app.get(DataSource);
    const log: unknown[] = [];
    return {
      dataSource,
      proxy,
      log,
      watch: (tx, name = '') => afterCompletion(tx, (outcome) => log.push(`${name}${outcome}`)),
      ids: async () => (await dataSource.manager.find(Note, { order: { id: 'ASC' } })).map(({ id }) => id),
    };
  }

  it('runs commit hooks in order, after COMMIT and before the promise resolves', async () => {
    const { dataSource, log, ids, watch } = await setUp();
    await dataSource.transaction(async (manager) => {
      await manager.insert(Note, { id: 1 });
      afterCommit(manager, async () => log.push(await ids()));
      afterRollback(manager, () => log.push('never'));
      watch(manager);
      expect(log).toEqual([]);
    });
    expect(log).toEqual([[1], 'committed']);
  });

  it('runs only rollback hooks after a rollback', async () => {
    const { dataSource, log } = await setUp();
    const work = dataSource.transaction((manager) => {
      afterCommit(manager, () => log.push('never'));
      afterRollback(manager, () => log.push('undone'));
      return fail();
    });
    await expect(work).rejects.toThrow('the work failed');
    expect(log).toEqual(['undone']);
  });

  it('waits for the outermost end, and rolls back only the hooks of a rolled-back savepoint', async () => {
    const { dataSource, log, watch } = await setUp();
    await dataSource.transaction(async (manager) => {
      await manager.transaction(async (inner) => watch(inner, 'released: '));
      await manager
        .transaction(async (inner) => {
          await inner.transaction(async (innermost) => watch(innermost, 'inside failed: '));
          requireTransaction(inner).beforeCommit(() => log.push('dropped step'));
          requireTransaction(inner).afterSavepointRollback(() => log.push('undo'));
          await fail();
        })
        .catch(() => undefined);
      await manager.transaction(async (inner) => watch(inner, 'later: '));
      expect(log).toEqual(['undo']);
    });
    expect(log).toEqual(['undo', 'released: committed', 'inside failed: rolledBack', 'later: committed']);
  });

  it('does not say committed over the failure of a statement that nobody awaited', async () => {
    const { dataSource, log, watch, ids } = await setUp();
    const work = dataSource.transaction(async (manager) => {
      watch(manager);
      await manager.insert(Note, { id: 1 });
      void manager.queryRunner!.query('INSERT INTO note (id) VALUES (1)').catch(() => undefined);
    });
    await work.catch(() => undefined);
    expect([log, await ids()]).toEqual(dialect === 'mysql' ? [['committed'], [1]] : [['rolledBack'], []]);
  });

  it('runs hooks after a COMMIT that is sent as plain SQL, and takes none once the runner is released', async () => {
    const { dataSource, log, watch } = await setUp();
    const runner = dataSource.createQueryRunner();
    await runner.query('BEGIN');
    watch(runner);
    await runner.query('COMMIT');
    const seen = [...log];
    await runner.query('BEGIN');
    await runner.release();
    expect(seen).toEqual(['committed']);
    expect(() => watch(runner)).toThrow('no open transaction');
  });

  it('follows a manual QueryRunner through several transactions', async () => {
    const { dataSource, log, watch } = await setUp();
    const runner = dataSource.createQueryRunner();
    await runner.startTransaction();
    watch(runner);
    await runner.commitTransaction();
    expect(log).toEqual(['committed']);
    await runner.startTransaction('REPEATABLE READ');
    watch(runner.manager);
    await runner.rollbackTransaction();
    await runner.release();
    expect(log).toEqual(['committed', 'rolledBack']);
  });

  it('rolls back a runner that is released mid-transaction, so the pool gets a clean connection', async () => {
    const { dataSource, log, watch, ids } = await setUp({ poolSize: 1 });
    const runner = dataSource.createQueryRunner();
    await runner.startTransaction();
    await runner.manager.insert(Note, { id: 1 });
    watch(runner);
    await runner.release();
    expect([log, await ids()]).toEqual([['rolledBack'], []]);
  });

  // On shutdown, TypeORM releases runners whose transactions are still at work.
  it('lets no statement commit alone, and no COMMIT succeed, while a release rolls back', async () => {
    const { dataSource, log, watch, ids } = await setUp();
    for (const late of [
      (runner) => runner.manager.insert(Note, { id: 2 }),
      (runner) => runner.commitTransaction(),
    ]) {
      const runner = dataSource.createQueryRunner();
      await runner.startTransaction();
      await runner.manager.insert(Note, { id: 1 });
      watch(runner);
      const released = runner.release();
      await expect(late(runner)).rejects.toThrow('already released');
      await released;
    }
    expect([log, await ids()]).toEqual([['rolledBack', 'rolledBack'], []]);
  });

  it('lets a COMMIT that is under way finish before a release', async () => {
    const { dataSource, log, watch, ids } = await setUp();
    const runner = dataSource.createQueryRunner();
    await runner.startTransaction();
    await runner.manager.insert(Note, { id: 1 });
    watch(runner);
    const released = gate<Promise<void>>();
    requireTransaction(runner).beforeCommit(() => released.open(runner.release()));
    await runner.commitTransaction();
    await released.opened;
    expect([log, await ids()]).toEqual([['committed'], [1]]);
  });

  it('lets a hook query through a pool of one, also from inside save({ data })', async () => {
    const { dataSource, log, ids } = await setUp({ poolSize: 1 });
    const read = async () => log.push(await ids());
    await dataSource.transaction(async (manager) => afterCommit(manager, read));
    dataSource.subscribers.push({ afterInsert: ({ manager }) => afterCommit(manager, read) });
    await dataSource.getRepository(Note).save({ id: 1 }, { data: { by: 'test' } });
    expect(log).toEqual([[], [1]]);
  });

  it('reports a hook that throws, runs the rest, and still resolves', async () => {
    const { dataSource, log, watch } = await setUp();
    const failures = recordEvents('hook-failed');
    await dataSource.transaction(async (manager) => {
      afterCommit(manager, fail);
      watch(manager);
    });
    expect([log, failures.length]).toEqual([['committed'], 1]);
  });

  it('rolls back when a step before COMMIT throws', async () => {
    const { dataSource, log, watch, ids } = await setUp();
    const work = dataSource.transaction(async (manager) => {
      await manager.insert(Note, { id: 1 });
      requireTransaction(manager).beforeCommit(fail);
      watch(manager);
    });
    await expect(work).rejects.toThrow('the work failed');
    expect([log, await ids()]).toEqual([['rolledBack'], []]);
  });

  it('says rolledBack when the connection dies', async () => {
    const { dataSource, log, watch, proxy } = await setUp();
    const work = dataSource.transaction(async (manager) => {
      watch(manager);
      proxy.cut();
      await manager.insert(Note, { id: 1 });
    });
    await expect(work).rejects.toThrow();
    expect(log).toEqual(['rolledBack']);
  });

  it("says unknown when COMMIT's reply is lost", async () => {
    const { dataSource, log, watch, proxy, ids } = await setUp();
    const work = dataSource.transaction(async (manager) => {
      await manager.insert(Note, { id: 1 });
      watch(manager);
      afterCommit(manager, () => log.push('never'));
      afterRollback(manager, () => log.push('never'));
      void proxy.loseReply(/COMMIT/);
    });
    await expect(work).rejects.toThrow();
    expect([log, await ids()]).toEqual([['unknown'], [1]]);
  });

  it('says what a swallowed statement error did to the transaction', async () => {
    const { dataSource, log, watch, ids } = await setUp();
    const code = await dataSource
      .transaction(async (manager) => {
        await manager.insert(Note, { id: 1 });
        await manager.insert(Note, { id: 1 }).catch(() => undefined);
        watch(manager);
      })
      .catch((error) => error.code);
    expect([code, log, await ids()]).toEqual(
      dialect === 'postgres' ? ['TRANSACTION_ABORTED', ['rolledBack'], []] : [undefined, ['committed'], [1]],
    );
  });

  it.each(['plainly', 'in a savepoint'])(
    'never calls a swallowed deadlock committed with writes lost (%s)',
    async (where) => {
      const { dataSource, log, watch, ids } = await setUp();
      await dataSource.manager.insert(Note, [{ id: 1 }, { id: 2 }]);
      const locked = { 1: gate(), 2: gate() };
      const cross = (mine, theirs) =>
        dataSource.transaction(async (manager) => {
          watch(manager, `${mine} `);
          await manager.insert(Note, { id: mine * 10 });
          const lockBoth = async (tx) => {
            await tx.update(Note, mine, { text: 'x' });
            locked[mine].open();
            await locked[theirs].opened;
            await tx.update(Note, theirs, { text: 'x' });
          };
          await (where === 'plainly' ? lockBoth(manager) : manager.transaction(lockBoth)).catch(
            () => undefined,
          );
          await manager.insert(Note, { id: mine * 10 + 1 });
        });
      const results = await Promise.allSettled([cross(1, 2), cross(2, 1)]);

      const committed = [1, 2].filter((mine) => log.includes(`${mine} committed`));
      expect(log).toHaveLength(2);
      expect(committed).toHaveLength(dialect === 'postgres' && where !== 'plainly' ? 2 : 1);
      expect(committed).toEqual([1, 2].filter((_, at) => results[at]!.status === 'fulfilled'));
      expect(await ids()).toEqual([1, 2, ...committed.flatMap((mine) => [mine * 10, mine * 10 + 1])]);
    },
  );

  it('throws NOT_IN_TRANSACTION outside a transaction, unless asked to run now', async () => {
    const { dataSource, log } = await setUp();
    const ended = await dataSource.transaction(async (manager) => manager);
    for (const manager of [dataSource.manager, ended]) {
      expect(() => afterCommit(manager, fail)).toThrow(
        expect.objectContaining({ code: 'NOT_IN_TRANSACTION' }),
      );
      afterCommit(manager, () => log.push('now'), { orNow: true });
    }
    expect(log).toEqual(['now', 'now']);
  });
});

it('runs hooks on SQLite, on a DataSource that Nest does not know', async () => {
  const dataSource = await new DataSource({
    type: 'sqljs',
    entities: [Note],
    synchronize: true,
  }).initialize();
  onCleanup(() => dataSource.destroy());
  const log: unknown[] = [];
  const work = () =>
    dataSource.transaction(async (manager) => afterCompletion(manager, (outcome) => log.push(outcome)));
  await expect(work()).rejects.toThrow('trackTransactions');
  trackTransactions(dataSource);
  await work();
  expect(log).toEqual(['committed']);
});

it("leaves SQLite's transaction alone when another query gives back their one runner", async () => {
  const dataSource = await new DataSource({
    type: 'sqljs',
    entities: [Note],
    synchronize: true,
  }).initialize();
  onCleanup(() => dataSource.destroy());
  trackTransactions(dataSource);
  const log: unknown[] = [];
  await dataSource.transaction(async (manager) => {
    afterCompletion(manager, (outcome) => log.push(outcome));
    await manager.insert(Note, { id: 1 });
    await dataSource.query('SELECT 1');
  });
  expect([log, await dataSource.manager.count(Note)]).toEqual([['committed'], 1]);
});
