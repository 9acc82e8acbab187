import { RedisCounters } from 'nestjs-redis-toolkit';
import {
  Column,
  DataSource,
  DeleteDateColumn,
  Entity,
  PrimaryColumn,
  PrimaryGeneratedColumn,
  UpdateDateColumn,
} from 'typeorm';
import { createApp } from '../support/app.js';
import { DATABASES } from '../support/servers.js';
import { recordEvents, times } from '../support/wait.js';

const MAX_INT = 2 ** 31 - 1;

@Entity('order')
class Article {
  @PrimaryColumn('int', { name: 'Key' }) id!: number;
  @Column('int', { name: 'total', nullable: true, update: false }) views!: number | null;
  @Column({ type: 'int', default: 0, unsigned: true, update: false }) likes!: number;
  @Column({ type: 'int', default: 0 }) saves!: number;
  @DeleteDateColumn() deletedAt?: Date;
}

@Entity()
class Page {
  @PrimaryColumn('varchar') slug!: string;
  @Column('bigint', { default: 0, update: false }) views!: string;
}

@Entity()
class Video {
  @PrimaryGeneratedColumn('uuid') id!: string;
  @Column({ type: 'int', default: 0, update: false }) views!: number;
  @UpdateDateColumn() updatedAt!: Date;
}

@Entity()
class Pair {
  @PrimaryColumn('int') left!: number;
  @PrimaryColumn('int') right!: number;
  @Column('int') views!: number;
}

describe.each(DATABASES)('on $name', ({ newDatabase, dialect }) => {
  async function start(entity) {
    const typeorm = { entities: [Article, Page, Video, Pair], uuidExtension: 'pgcrypto' };
    const app = await createApp({ database: await newDatabase(), typeorm });
    const counters = app.get(RedisCounters);
    const views = counters.define('views', { column: { entity, property: 'views' }, flushEvery: '1h' });
    const dataSource = app.get(DataSource);
    const setEveryTotal = (total) =>
      dataSource.query(`UPDATE ${dataSource.driver.escape('order')} SET total = ${total}`);
    return { counters, views, rows: dataSource.getRepository(entity), setEveryTotal };
  }

  it('starts from the totals in the column, and keeps it ready for ORDER BY', async () => {
    const { views, rows } = await start(Article);
    await rows.insert([1000, null, 30, 5000].map((views, at) => ({ id: at + 1, views })));
    await rows.softDelete(4);
    await Promise.all([
      views.increment(1, -1),
      views.increment('02', 40),
      views.record({ id: 3, eventId: 1 }),
    ]);
    expect(await views.getMany([1, 2, 3, 99])).toEqual([999, 40, 31, 0]);
    expect(await views.top(2)).toEqual([
      { id: '1', total: 999 },
      { id: '2', total: 40 },
    ]);
    const ordered = await rows.find({ order: { views: 'DESC' } });
    expect(ordered.map((row) => row.views)).toEqual([999, 40, 31]);
  });

  it('flushes thousands of rows, and lets no id without a row hold them up', async () => {
    const { views, rows } = await start(Article);
    const missing = recordEvents<{ ids: string[] }>('counter-rows-missing');
    await rows.insert(times(4500, (id) => ({ id, views: 1 })));
    await Promise.all([...times(4501, (id) => views.increment(id, id)), views.increment(2n ** 62n)]);
    for (const id of ['abc', '1.5', 2n ** 63n]) {
      await expect(views.increment(id)).rejects.toThrow(/integer, as the table's primary key is/);
    }
    await views.flush();
    expect((await rows.find()).filter((row) => row.views !== row.id + 1)).toEqual([]);
    expect(missing.flatMap(({ ids }) => ids).sort()).toEqual(['4500', String(2n ** 62n)]);
  });

  it('matches a text key exactly, whatever its collation and character set', async () => {
    const { views, rows } = await start(Page);
    if (dialect === 'mysql') await rows.query('ALTER TABLE page CONVERT TO CHARACTER SET latin1');
    await rows.insert([{ slug: 'café' }, { slug: '?' }, { slug: "it's" }]);
    const ids = ['café', 'CAFÉ', 'café ', '😀', '?', "it's"];
    await Promise.all(ids.map((id, at) => views.increment(id, 10 ** at)));
    await views.flush();
    expect(await views.getMany(ids)).toEqual([1, 0, 0, 0, 10_000, 100_000]);
    expect((await views.top(3)).at(-1)).toEqual({ id: 'café', total: 1 });
  });

  it('takes a UUID in either case, and is not undone by saving an entity that was loaded earlier', async () => {
    const { views, rows } = await start(Video);
    const video = await rows.save(rows.create());
    const nowhere = 'ffffffff-ffff-ffff-0fff-ffffffffffff';
    await Promise.all([video.id, video.id.toUpperCase(), nowhere].map((id) => views.increment(id)));
    await expect(views.increment('7')).rejects.toThrow(/must be a UUID/);
    expect(await views.top(5)).toEqual([{ id: video.id, total: 2 }]);
    await rows.save(video);
    expect(await views.get(video.id)).toBe(2);
  });

  it('finds a UUID that was saved in capitals, and leaves the time of its last update alone', async () => {
    const { views, rows } = await start(Video);
    // As on MySQL, which lacks MariaDB's uuid type.
    if (dialect === 'mysql') await rows.query('ALTER TABLE video MODIFY id varchar(36)');
    const [id, updatedAt] = ['0A1B2C3D-0000-4000-8000-00000000000F', new Date(2020, 0, 1)];
    await rows.insert({ id, updatedAt });
    await views.increment(id);
    await views.flush();
    expect(await rows.find()).toMatchObject([{ views: 1, updatedAt }]);
    expect(await views.get(id)).toBe(1);
  });

  it('fails alone an event that overflows the column', async () => {
    const { views, rows } = await start(Article);
    await rows.insert([{ id: 1, views: MAX_INT }, { id: 2 }]);
    const results = await Promise.allSettled(
      [2, 1, 2, 2].map((id, eventId) => views.record({ id, eventId })),
    );
    expect(results).toMatchObject([
      { value: true },
      { reason: { code: 'COUNT_REJECTED' } },
      { value: true },
      { value: true },
    ]);
    expect(await views.getMany([1, 2])).toEqual([MAX_INT, 3]);
  });

  it('does not remember a rejected event whose transaction goes on to commit', async () => {
    const { views, rows, setEveryTotal } = await start(Article);
    await rows.insert({ id: 1, views: MAX_INT });
    const event = { id: 1, eventId: 'e' };
    await rows.manager.transaction((tx) =>
      expect(views.record(event, { tx })).rejects.toMatchObject({ code: 'COUNT_REJECTED' }),
    );
    await setEveryTotal(0);
    expect(await views.record(event)).toBe(true);
  });

  it('flushes the other ids when one overflows the column, and keeps its amounts until they fit', async () => {
    const { views, rows, setEveryTotal } = await start(Article);
    const held = recordEvents('counter-amounts-held');
    const column = async () => (await rows.find({ order: { id: 'ASC' } })).map((row) => row.views);
    await rows.insert(times(40, (id) => ({ id, views: id === 0 ? MAX_INT : 0 })));
    for (const round of [1, 2]) {
      await Promise.all(times(40, (id) => views.increment(id)));
      await views.flush();
      expect(await column()).toEqual([MAX_INT, ...times(39, () => round)]);
      expect(await views.getMany([0, 1])).toEqual([MAX_INT + round, round]);
    }
    expect(held).toMatchObject(times(2, () => ({ counter: 'views', ids: ['0'] })));
    await setEveryTotal(10);
    await views.increment(0);
    await views.flush();
    expect([(await column())[0], await views.get(0)]).toEqual([13, 13]);
  });

  it('refuses a column that cannot hold totals, and a negative amount for an unsigned one', async () => {
    const { counters } = await start(Article);
    const define = (entity, property: string) => () => counters.define('x', { column: { entity, property } });
    expect(define(class Other {}, 'views')).toThrow(/not an entity/);
    for (const property of ['veiws', 'id', 'deletedAt'])
      expect(define(Article, property)).toThrow(/integer column/);
    expect(define(Article, 'saves')).toThrow(/needs update: false on Article.saves/);
    expect(define(Pair, 'views')).toThrow(/primary key of Pair must be one/);
    await expect(define(Article, 'likes')().increment(1, -1)).rejects.toThrow(/unsigned/);
  });
});
