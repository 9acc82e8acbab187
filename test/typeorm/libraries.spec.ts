import { ClsPluginTransactional, Propagation, TransactionHost } from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { getDataSourceToken, TypeOrmModule } from '@nestjs/typeorm';
import { ClsModule } from 'nestjs-cls';
import { DataSource } from 'typeorm';
import * as transactional from 'typeorm-transactional';
import { RedisSerials } from 'nestjs-redis-toolkit';
import { afterCompletion, TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { databaseType } from '../../scripts/servers/scratch-database.js';
import { codeOf, lockApp } from '../lock/support.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES } from '../support/servers.js';
import { times } from '../support/wait.js';
import { Note } from './note.js';

const isolationLevel = 'REPEATABLE READ' as never;
const fail = () => Promise.reject(new Error('failed'));

transactional.initializeTransactionalContext({
  storageDriver: transactional.StorageDriver.ASYNC_LOCAL_STORAGE,
});

const LIBRARIES = [
  {
    library: 'typeorm-transactional',
    imports: () => [],
    start(app) {
      const dataSource = transactional.addTransactionalDataSource(app.get(DataSource));
      onCleanup(() => transactional.deleteDataSourceByName('default'));
      return {
        run: (work) => transactional.runInTransaction(() => work(dataSource.manager), { isolationLevel }),
        savepoint: (work) => dataSource.manager.transaction(work),
      };
    },
  },
  {
    library: '@nestjs-cls/transactional',
    imports() {
      const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
      return [
        ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ imports: [TypeOrmModule], adapter })] }),
      ];
    },
    start(app) {
      const host = app.get(TransactionHost);
      return {
        run: (work) => host.withTransaction({ isolationLevel }, () => work(host.tx)),
        savepoint: (work) => host.withTransaction(Propagation.Nested, () => work(host.tx)),
      };
    },
  },
];

describe.each(DATABASES)('on $name', ({ newDatabase }) => {
  describe.each(LIBRARIES)('under $library', ({ imports, start }) => {
    async function setUp() {
      const proxy = await faultProxy(await newDatabase());
      const base = await lockApp({ database: proxy.url, typeorm: { entities: [Note] }, imports: imports() });
      return { ...base, ...start(base.app), proxy };
    }

    it('reports the three outcomes, and follows joined transactions and savepoints', async () => {
      const { run, savepoint, proxy } = await setUp();
      const log: string[] = [];
      const watch = (tx, name) => afterCompletion(tx, (outcome) => log.push(`${name} ${outcome}`));
      await run(async () => {
        await run(async (tx) => watch(tx, 'joined'));
        await savepoint(async (tx) => watch(tx, 'kept'));
        await codeOf(savepoint((tx) => (watch(tx, 'dropped'), fail())));
        expect(log).toEqual([]);
      });
      await codeOf(run((tx) => (watch(tx, 'failed'), fail())));
      await codeOf(run(async (tx) => void (watch(tx, 'cut'), proxy.loseReply(/COMMIT/))));
      expect(log).toEqual([
        'joined committed',
        'kept committed',
        'dropped rolledBack',
        'failed rolledBack',
        'cut unknown',
      ]);
    });

    it('holds a lock until the outermost transaction has committed', async () => {
      const { run, locks, isFree } = await setUp();
      const next = async (tx) => {
        await run((inner) => locks.acquire('n', { tx: inner }));
        const id = (await tx.count(Note)) + 1;
        await tx.insert(Note, { id });
        return id;
      };
      expect((await Promise.all(times(5, () => run(next)))).sort()).toEqual([1, 2, 3, 4, 5]);
      expect(await isFree('n')).toBe(true);
    });

    it("keeps a store's write out of the ambient transaction", async () => {
      const { app, run } = await setUp();
      const serial = app.get(RedisSerials).define('order', { format: '{seq:9}' });
      expect(await codeOf(run(() => serial.next().then(fail)))).toBe('failed');
      const other = await lockApp({ database: (app.get(DataSource).options as { url }).url });
      const again = other.app.get(RedisSerials).define('order', { format: '{seq:9}' });
      expect(Number(await again.next())).toBeGreaterThan(1);
    });
  });

  it('keeps the transactions of two DataSources apart', async () => {
    const url = await newDatabase();
    const second = { name: 'second', type: databaseType(url), url, entities: [Note], synchronize: true };
    const { app, locks, isFree } = await lockApp({
      database: await newDatabase(),
      imports: [TypeOrmModule.forRoot(second)],
    });
    const dataSource = app.get(getDataSourceToken('second'));
    const log: string[] = [];
    const outer = app.get(DataSource).transaction(async (first) => {
      afterCompletion(first, (outcome) => log.push(`first ${outcome}`));
      await locks.acquire('a', { tx: first });
      await dataSource.transaction(async (tx) => {
        afterCompletion(tx, (outcome) => log.push(`second ${outcome}`));
        await locks.acquire('b', { tx });
      });
      await app.get(TransactionRunner).run({ lock: 'b', dataSource }, (tx) => tx.insert(Note, { id: 1 }));
      expect([await isFree('a'), await isFree('b')]).toEqual([false, true]);
      await fail();
    });
    expect([await codeOf(outer), log]).toEqual(['failed', ['second committed', 'first rolledBack']]);
    expect(await dataSource.manager.count(Note)).toBe(1);
  });
});
