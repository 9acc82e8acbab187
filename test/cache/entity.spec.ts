import { DataSource, In, Not } from 'typeorm';
import { RedisCaches } from 'nestjs-redis-toolkit';
import { WriteStatement } from '../../src/typeorm/cache/write-statement.js';
import { createApp } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES } from '../support/servers.js';
import { recordEvents } from '../support/wait.js';
import { Badge, Member, Team } from './entities.js';
import { filterBuilds } from './source.js';

describe.each(DATABASES)('a cache tied to an entity on $name', ({ dialect, newDatabase }) => {
  async function setUp(options = {}, appOptions = {}) {
    const app = await createApp({
      database: await newDatabase(),
      typeorm: { entities: [Member, Team] },
      ...appOptions,
    });
    const dataSource = app.get(DataSource);
    const [members, teams] = [dataSource.getRepository(Member), dataSource.getRepository(Team)];
    const team = await teams.save({ code: 'Red' });
    await members.save([{ name: 'one', team }, { name: 'two' }]);
    const loads: number[] = [];
    const loadMany = (ids) => (loads.push(...ids), members.findBy({ id: In(ids) }));
    const caches = app.get(RedisCaches);
    const cache = caches.define('member', { entity: Member, loadMany, ttl: '10m', ...options });
    /** Warms the cache, writes, compares the cache with SQL, and returns the ids that were loaded again. */
    const reloadedAfter = async (write, ids = [1, 2]) => {
      await cache.getMany(ids);
      await write();
      loads.length = 0;
      expect(await cache.getMany(ids)).toStrictEqual(
        await Promise.all(ids.map((id) => members.findOneBy({ id }))),
      );
      return [...loads];
    };
    return { dataSource, members, teams, caches, cache, reloadedAfter };
  }

  it('invalidates just the row when a write names it', async () => {
    const { dataSource, members, reloadedAfter } = await setUp();
    const writes = [
      () => members.save({ id: 1, name: 'saved' }),
      () => members.save({ id: 1, name: 'quiet' }, { listeners: false, transaction: false }),
      () => members.update(1, { name: "updated OR 'not'" }),
      () => members.update({ id: 1, score: 0 }, { id: 1, score: 5 }),
      () => members.increment({ id: 1 }, 'score', 2),
      () => dataSource.query('update member set score = 9 where id = 1'),
      () => dataSource.transaction((manager) => manager.update(Member, [1], { name: 'in a transaction' })),
      () => members.softDelete(1),
      () => members.restore(1),
      () => members.softRemove({ id: 1 }),
      () => members.recover({ id: 1 }),
      async () => members.remove(await members.findOneByOrFail({ id: 1 })),
    ];
    for (const write of writes)
      expect([String(write), await reloadedAfter(write)]).toEqual([String(write), [1]]);
  });

  it('leaves nothing stale when the rows of a write are not known', async () => {
    const { dataSource, members, teams, reloadedAfter } = await setUp();
    const writes = [
      () => members.update({ name: 'one' }, { score: 1 }),
      () => members.update({ id: Not(1) }, { score: 2 }),
      () => members.update('01', { score: 3 }),
      () =>
        members.createQueryBuilder().update().set({ score: 4 }).where({ id: 1 }).orWhere({ id: 2 }).execute(),
      () => members.upsert({ id: 2, score: 5 }, ['id']),
      () => dataSource.query("UPDATE member SET name = 'WHERE id = 1 AND '"),
      () => teams.update('Red', { code: 'Green' }),
      () => teams.delete('Green'),
      () => members.clear(),
    ];
    for (const write of writes) await reloadedAfter(write);
  });

  it('leaves the cache alone for reads, other tables and writes that fail', async () => {
    const { dataSource, members, teams, reloadedAfter } = await setUp();
    const lock = (manager) =>
      manager.find(Member, { lock: { mode: 'pessimistic_write' }, loadEagerRelations: false });
    expect(
      await reloadedAfter(() => Promise.all([teams.save({ code: 'member' }), dataSource.transaction(lock)])),
    ).toEqual([]);
    await expect(members.update(1, { name: null as never })).rejects.toThrow();
    expect(await reloadedAfter(() => undefined)).toEqual([]);
  });

  it('hides no inserted row behind a null or the Bloom filter', async () => {
    const built = filterBuilds();
    const ids = jest
      .fn()
      .mockReturnValueOnce([1, 2])
      .mockReturnValue(new Promise(() => undefined));
    const { dataSource, members, reloadedAfter } = await setUp({ bloom: { ids, capacity: 100 } });
    await built();
    const all = [1, 2, 3, 4, 5, 6, 7];
    expect(await reloadedAfter(() => members.save({ name: 'saved' }), all)).toEqual([3]);
    expect(await reloadedAfter(() => members.insert([{ name: 'a' }, { name: 'b' }]), all)).toEqual([4, 5]);
    await reloadedAfter(() => dataSource.query("INSERT INTO member (name) VALUES ('raw')"), all);
    await reloadedAfter(
      () => members.createQueryBuilder().insert().values({}).updateEntity(false).execute(),
      all,
    );
  });

  it('follows a text id however the database compares it', async () => {
    const { teams, caches } = await setUp();
    const load = jest.fn((code: string) => teams.findOneBy({ code }));
    const cache = caches.define('team', { entity: Team, load, ttl: '10m' });
    const codes = ['Red', 'RED', 'Blue'];
    await teams.save({ code: 'Blue' });
    for (const write of [
      () => teams.update('red', { name: 'a' }),
      () => teams.save({ code: 'Red', name: 'b' }),
    ]) {
      await cache.getMany(codes);
      await write();
      load.mockClear();
      expect(await cache.getMany(codes)).toEqual(
        await Promise.all(codes.map((code) => teams.findOneBy({ code }))),
      );
    }
    expect(load).not.toHaveBeenCalledWith('Blue');
  });

  async function badgeSetUp() {
    const { dataSource, caches } = await setUp({}, { typeorm: { entities: [Member, Team, Badge] } });
    const badges = dataSource.getRepository(Badge);
    const load = (id: string) => badges.findOneBy({ id });
    return { dataSource, badges, define: () => caches.define('badge', { entity: Badge, load, ttl: '10m' }) };
  }

  if (dialect === 'postgres') {
    it('sees a TRUNCATE that cascades over a key with no ON DELETE', async () => {
      const { dataSource, badges, define } = await badgeSetUp();
      const cache = define();
      await badges.insert({ id: 'a' });
      await cache.get('a');
      await dataSource.query('TRUNCATE team CASCADE');
      expect(await cache.get('a')).toBeNull();
    });
  } else {
    it('follows a generated UUID that a text column holds in capitals', async () => {
      const { dataSource, badges, define } = await badgeSetUp();
      dataSource.getMetadata(Badge).primaryColumns[0]!.generationStrategy = 'uuid';
      const [cache, id] = [define(), 'ABCDEF01-0000-4000-8000-000000000000'];
      await cache.get(id);
      await badges.insert({ id });
      expect(await cache.get(id)).toMatchObject({ id });
      for (const name of [id, id.toLowerCase()]) {
        await badges.update(name, { name });
        expect(await cache.get(id)).toMatchObject({ name });
      }
    });
  }

  it('refuses a write that Redis cannot be told of, before it reaches SQL', async () => {
    const [proxy, deferred] = [
      await faultProxy(process.env.REDIS_URL!),
      recordEvents('cache-invalidation-deferred'),
    ];
    const { members } = await setUp({}, { redis: proxy.url, timeout: '100ms' });
    proxy.refuse();
    await expect(members.update(1, { name: 'lost' })).rejects.toMatchObject({ status: 503 });
    await expect(members.save({ id: 1, name: 'lost' })).rejects.toMatchObject({ status: 503 });
    expect(await members.findOneBy({ id: 1 })).toMatchObject({ name: 'one' });
    expect(deferred).toEqual([]);
  });
});

it.each([
  ['UPDATE "s"."t" SET "a" = $1 WHERE "id" IN ($2, $3) RETURNING "a"', ['b', 'c']],
  ['/* note */ UPDATE `t` SET `a` = ?, `id` = ? WHERE (`id` = ? AND `a` = ?);', ['c', 'b']],
  ['UPDATE t SET id = id + 1 WHERE id = 1', ['1', undefined]],
  ['UPDATE t SET a = (SELECT a FROM u WHERE id = 1)', undefined],
  ['UPDATE t SET (id, a) = (2, 3) WHERE id = 1', undefined],
  ['UPDATE t SET a = 1 WHERE id = 1 + 1', undefined],
  ['UPDATE t SET a = 1 WHERE (id = 1 AND a = 2) IS NOT TRUE', undefined],
  ['UPDATE t SET a = 1 WHERE other_id = 1', undefined],
  ['UPDATE u JOIN t ON t.a = u.a SET t.a = 1 WHERE id = 1', undefined],
  ['DELETE FROM t WHERE id = 1 AND a = 1 OR a = 2', undefined],
  ['DELETE FROM u WHERE id = 1; DELETE FROM t', undefined],
  ['SET x = 1; -- why\n UPDATE t SET a = 1', undefined],
  ['WITH gone AS ( /* why */ DELETE FROM t) SELECT 1', undefined],
  ['# why\nDELETE FROM t WHERE a = 1', undefined],
  ['DO $$ BEGIN UPDATE t SET a = 1; END $$', undefined],
  ["COPY t (a) FROM '/rows.csv'", undefined],
  ['UPDATE t SET ?? = ? WHERE id = ? AND a = ?', undefined],
  ['WITH gone AS (DELETE FROM t WHERE id = 1) SELECT 1', undefined],
])('takes no more from a statement than it says: %s', (statement, values) => {
  const write = WriteStatement.from(statement, ['a', 'b', 'c', 'd'])!;
  expect([write.mayWrite('t'), write.valuesOf('id')]).toEqual([true, values]);
});
