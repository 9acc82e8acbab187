import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import { RedisSerials, RedisToolkitModule } from 'nestjs-redis-toolkit';
import { CreateRedisToolkitTables, RedisToolkitTypeOrmModule } from 'nestjs-redis-toolkit/typeorm';
import { DataSource } from 'typeorm';
import { databaseType } from '../../scripts/servers/scratch-database.js';
import { atomically } from '../../src/typeorm/sql/atomically.js';
import { StorePool } from '../../src/typeorm/sql/store-pool.js';
import { newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, newDatabase } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { Note } from './note.js';

async function start(typeorm, toolkit = {}) {
  const imports = [
    RedisToolkitModule.forRoot({ prefix: newPrefix(), redis: process.env.REDIS_URL, timeout: '10s' }),
    TypeOrmModule.forRoot({ retryAttempts: 0, entities: [Note], ...typeorm }),
    RedisToolkitTypeOrmModule.forRoot(toolkit),
  ];
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  onCleanup(() => app.close());
  const serial = () => app.get(RedisSerials).define('order', { format: 'N{seq:3}' });
  return { app, serial, pool: app.get(StorePool) };
}

describe.each(DATABASES)("the stores' pool on $name", ({ newDatabase }) => {
  const at = (url) => ({ type: databaseType(url), url });

  it('names the fix when the tables are missing, and works after the migration', async () => {
    const { app, serial } = await start({
      ...at(await newDatabase()),
      migrations: [CreateRedisToolkitTables],
    });
    const numbers = serial();
    await expect(numbers.next()).rejects.toMatchObject({ code: 'TABLE_MISSING' });
    await app.get(DataSource).runMigrations();
    expect(await numbers.next()).toBe('N001');
    await app.get(DataSource).undoLastMigration();
    await expect(app.get(DataSource).query('SELECT 1 FROM redis_toolkit_counter_totals')).rejects.toThrow();
  });

  it('lets processes create the tables at the same moment', async () => {
    const url = await newDatabase();
    const apps = await Promise.all([1, 2, 3].map(() => start(at(url), { createTables: true })));
    expect(await apps[0]!.serial().next()).toBe('N001');
  });

  it("does not repeat the app's dropSchema", async () => {
    const { app, pool } = await start({ ...at(await newDatabase()), dropSchema: true, synchronize: true });
    await app.get(DataSource).manager.insert(Note, { id: 1 });
    expect(await pool.session((sql) => sql.rows('SELECT id FROM note'))).toEqual([{ id: 1 }]);
  });

  it('gives up on a silent server, commits nothing, and works again when it is back', async () => {
    const proxy = await faultProxy(await newDatabase());
    const { pool } = await start({ ...at(proxy.url), synchronize: true }, { timeout: '1s', poolSize: 1 });
    const work = pool.transaction(async (sql) => {
      await sql.execute('INSERT INTO note (id) VALUES (1)');
      proxy.silence();
      await sql.execute('SELECT 1');
    });
    await expect(work).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    await expect(pool.session((sql) => sql.rows('SELECT 1'))).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
    });
    proxy.restore();
    expect(await eventually(() => pool.session((sql) => sql.rows('SELECT id FROM note')))).toEqual([]);
  });

  it('gives up on a connection that never opens, so that it does not hold up later ones', async () => {
    const url = new URL(await newDatabase());
    const target = { host: url.hostname, port: Number(url.port) };
    const sockets: Socket[] = [];
    let swallow = false;
    const relay = createServer((client) => {
      sockets.push(client.on('error', () => undefined));
      if (!swallow) client.pipe(connect(target).on('error', () => undefined)).pipe(client);
    }).listen(0, '127.0.0.1');
    await once(relay, 'listening');
    onCleanup(() => sockets.forEach((socket) => socket.destroy(), relay.close()));
    url.host = `127.0.0.1:${(relay.address() as AddressInfo).port}`;

    const { pool } = await start(at(url.href), { timeout: '1s' });
    const read = () => pool.session((sql) => sql.rows('SELECT 1 AS one'));
    swallow = true;
    await expect(read()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    swallow = false;
    expect(await eventually(read, 8000)).toHaveLength(1);
  });

  it("queues for a connection, whatever the app's own pool does", async () => {
    const extra = { waitForConnections: false, queueLimit: 1 };
    const { pool } = await start({ ...at(await newDatabase()), extra }, { poolSize: 1 });
    expect(await Promise.all(times(4, () => pool.session((sql) => sql.rows('SELECT 1'))))).toHaveLength(4);
  });

  it("goes to the replication's master, not to an address beside it that TypeORM ignores", async () => {
    const { hostname: host, port, username, password, pathname } = new URL(await newDatabase());
    const master = { host, port: Number(port), username, password, database: pathname.slice(1) };
    const replication = { master, slaves: [master] };
    const { pool } = await start({ ...at(await newDatabase()), replication, synchronize: true });
    expect(await pool.session((sql) => sql.rows('SELECT id FROM note'))).toEqual([]);
  });

  it("runs no statement of a caller's transaction after its ROLLBACK was sent", async () => {
    const { app, pool } = await start({ ...at(await newDatabase()), synchronize: true });
    const runner = app.get(DataSource).createQueryRunner();
    onCleanup(() => runner.release());
    await runner.startTransaction();
    const sql = pool.within(runner);
    const rolledBack = runner.query('ROLLBACK');
    await expect(sql.execute('INSERT INTO note (id) VALUES (1)')).rejects.toMatchObject({
      code: 'NOT_IN_TRANSACTION',
    });
    await rolledBack;
    expect(await runner.manager.count(Note)).toBe(0);
  });

  it("undoes none of the caller's statements with a call of its own that fails", async () => {
    const { app, pool } = await start({ ...at(await newDatabase()), synchronize: true });
    const { manager } = app.get(DataSource);
    await manager.transaction(async (tx) => {
      const call = atomically(pool, tx, async (sql) => {
        await sql.execute('INSERT INTO note (id) VALUES (1)');
        throw new Error('refused');
      });
      await Promise.allSettled([call, tx.query('INSERT INTO note (id) VALUES (2)')]);
    });
    expect(await manager.find(Note)).toMatchObject([{ id: 2 }]);
  });

  it("does not blame our migration for a missing table of the app's", async () => {
    const { pool } = await start(at(await newDatabase()));
    await expect(pool.session((sql) => sql.rows('SELECT id FROM note'))).rejects.toThrow(
      "app's own migrations",
    );
  });

  it("says OUTCOME_UNKNOWN when COMMIT's reply is lost", async () => {
    const proxy = await faultProxy(await newDatabase());
    const { pool } = await start(at(proxy.url));
    const work = pool.transaction(async () => void proxy.loseReply(/COMMIT\b/));
    await expect(work).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
  });
});

it("keeps the tables in a named DataSource's schema, on its primary", async () => {
  const url = await newDatabase();
  const replication = { master: { url }, slaves: [{ url: await newDatabase() }] };
  await (await start({ type: 'postgres', url })).app.get(DataSource).query('CREATE SCHEMA "My Shop"');
  const typeorm = { type: 'postgres', name: 'orders', schema: 'My Shop', replication };
  const { serial, pool } = await start(typeorm, { dataSource: 'orders', createTables: true });
  expect(await serial().next()).toBe('N001');
  expect(
    await pool.session((sql) => sql.rows('SELECT * FROM "My Shop".redis_toolkit_counter_totals')),
  ).toEqual([]);
});

it('refuses to keep a store on SQLite', async () => {
  await expect(start({ type: 'sqljs' }, { createTables: true })).rejects.toMatchObject({
    code: 'DATABASE_UNSUPPORTED',
  });
});
