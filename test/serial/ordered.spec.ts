import { Injectable } from '@nestjs/common';
import { getSerialToken, InjectSerial, RedisToolkitModule, type Serial } from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { DATABASES, newDatabase, privateRedis, redisClient } from '../support/servers.js';
import { eventually, gate, recordEvents, times } from '../support/wait.js';
import { atOnce, holdUpdates, inTurn, oneTo, serialApp, sorted } from './support.js';

describe.each(DATABASES)('an ordered serial on $name', ({ newDatabase }) => {
  it('is declared in a module and injected', async () => {
    @Injectable()
    class Orders {
      constructor(@InjectSerial('order') readonly orderNo: Serial) {}
    }
    const serials = { order: { format: 'ORD{yyyyMMdd}{seq:5}', timeZone: 'Asia/Shanghai' } };
    const app = await createApp({
      database: await newDatabase(),
      imports: [RedisToolkitModule.forFeature({ serials })],
      providers: [Orders],
    });
    expect(await app.get(Orders).orderNo.next()).toMatch(/^ORD20\d{6}00001$/);
    expect(app.get(getSerialToken('order'))).toBe(app.get(Orders).orderNo);
  });

  it('rises by one across apps, with no gap', async () => {
    const shared = { database: await newDatabase(), prefix: newPrefix() };
    const apps = [await serialApp(shared), await serialApp(shared)];
    const [a, b] = apps.map(({ serials }) => serials.define('order', { format: '{seq:6}' }));
    const turns = [...(await inTurn(a, 25)), ...(await inTurn(b, 25)), ...(await a.nextMany(50))];
    expect(turns.map(Number)).toEqual(oneTo(100));
    const race = await Promise.all([atOnce(a, 2000), atOnce(b, 2000), a.nextMany(500), b.nextMany(400)]);
    expect(sorted([...turns, ...race.flat()])).toEqual(oneTo(5000));
  });
});

/** One app has been granted the first range, and has yet to tell Redis. */
async function raceWithSlowFetch() {
  const shared = { database: await newDatabase(), prefix: newPrefix() };
  const [slow, fast] = [await serialApp(shared), await serialApp(shared)];
  const [granted, resume] = [gate(), gate()];
  const update = slow.store.update.bind(slow.store);
  slow.store.update = async (...args) => {
    await update(...args);
    granted.open();
    await resume.opened;
  };
  const late = slow.serials.define('order', { format: '{seq:6}' }).next();
  await granted.opened;
  const serial = fast.serials.define('order', { format: '{seq:6}' });
  return { serial, late, resume, shared, fast };
}

describe('an ordered serial', () => {
  it('leaves no gap when a slow fetch arrives after a later one', async () => {
    const { serial, late, resume } = await raceWithSlowFetch();
    const early = await inTurn(serial, 40);
    resume.open();
    expect([...early, await late, ...(await inTurn(serial, 40))].map(Number)).toEqual(oneTo(81));
  });

  it('does not go back when a fetch from before a data loss arrives late', async () => {
    const { serial, late, resume, shared, fast } = await raceWithSlowFetch();
    const before = await inTurn(serial, 3);

    const client = redisClient();
    const [key] = await client.keys(`${shared.prefix}:*:range:*`);
    await client.del(key);
    const release = holdUpdates(fast.store);
    const waiting = serial.next();
    await eventually(async () => (await client.exists(key)) === 1);
    resume.open();
    const after = await late;
    release();
    expect(before.map(Number)).toEqual([1, 2, 3]);
    expect(sorted([after, await waiting])).toEqual([11, 12]);
  });

  it('fetches ahead, so that no caller waits for SQL', async () => {
    const { serials, store } = await serialApp({ database: await newDatabase() });
    const serial = serials.define('order', { format: '{seq:6}' });
    const ranges = recordEvents('serial-range-reserved');
    await serial.next();
    const release = holdUpdates(store);
    expect((await inTurn(serial, 7)).at(-1)).toBe('000008');
    release();
    await eventually(() => ranges.length === 2);
    expect(ranges[1]).toMatchObject({ name: 'order', series: '{seq}', first: 11 });
  });

  it('serves the calls of one turn with one entry of one script call', async () => {
    const { url } = await privateRedis();
    const { serials } = await serialApp({ database: await newDatabase(), redis: url });
    const serial = serials.define('order', { format: '{seq:6}' });
    const client = redisClient(url);
    await serial.nextMany(1);
    await client.config('RESETSTAT');
    expect((await atOnce(serial, 3)).map(Number)).toEqual([2, 3, 4]);
    expect(await client.info('commandstats')).toContain('cmdstat_hincrby:calls=1,');
  });

  it('gives each nextMany a consecutive block, among calls of other sizes', async () => {
    const { serials } = await serialApp({ database: await newDatabase() });
    const serial = serials.define('order', { format: '{seq:6}' });
    const blocks = await Promise.all(times(200, (at) => serial.nextMany((at % 7) * 3)));
    for (const [at, block] of blocks.entries()) {
      expect(block.map(Number)).toEqual(times((at % 7) * 3, (step) => Number(block[0]) + step));
    }
    expect(sorted(blocks.flat())).toEqual(oneTo(blocks.flat().length));
  });

  it('loses a small share of a short sequence after a burst', async () => {
    const redis = await privateRedis();
    const { serials } = await serialApp({ database: await newDatabase(), redis: redis.url });
    const serial = serials.define('order', { format: '{seq:4}' });
    await inTurn(serial, 600);
    await serial.nextMany(1400);
    await redis.command('FLUSHALL');
    expect(Number(await serial.next())).toBeLessThan(2300);
  });

  it('finishes the calls in flight when the app closes', async () => {
    const { app, serials } = await serialApp({ database: await newDatabase() });
    const calls = atOnce(serials.define('order', { format: '{seq:6}' }), 100);
    await app.close();
    expect(sorted(await calls)).toEqual(oneTo(100));
  });
});
