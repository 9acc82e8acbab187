import { DataSource } from 'typeorm';
import { RedisCaches } from 'nestjs-redis-toolkit';
import { requireTransaction } from '../../src/typeorm/transaction/track.js';
import { createApp, newPrefix } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { newDatabase, redisClient } from '../support/servers.js';
import { eventually, gate } from '../support/wait.js';
import { Member, Team } from './entities.js';
import { filterBuilds } from './source.js';

/** A writer whose ways to Redis and SQL can fail, and a reader in another app. */
async function setUp(options = {}, timeout = '10s') {
  const [prefix, database] = [newPrefix(), await newDatabase()];
  const [sqlProxy, redisProxy] = [await faultProxy(database), await faultProxy(process.env.REDIS_URL!)];
  const loads: number[] = [];
  const start = async (appOptions) => {
    const app = await createApp({ prefix, typeorm: { entities: [Member, Team] }, ...appOptions });
    const sql = app.get(DataSource);
    const load = (id: number) => (loads.push(id), sql.manager.findOneBy(Member, { id }));
    return { app, sql, cache: app.get(RedisCaches).defineHash('member', { load, ttl: '10m', ...options }) };
  };
  const reader = await start({ database });
  await reader.sql.manager.insert(Member, { name: 'old' });
  const { sql, cache, app } = await start({ database: sqlProxy.url, redis: redisProxy.url, timeout });
  const name = async (id = 1) => (await reader.cache.get(id))?.name;
  await name();
  const rename = async (tx, to, tell = (within) => cache.invalidate(1, within)) => {
    await tx.update(Member, 1, { name: to });
    await tell({ tx });
  };
  return { app, sql, cache, reader, name, rename, loads, prefix, sqlProxy, redisProxy };
}

/** Runs after the cache's own step, just before COMMIT. */
const justBeforeCommit = (tx, step) => requireTransaction(tx).beforeCommit(step);

describe('a write in a transaction', () => {
  it('is read once the transaction resolves, and is cached again', async () => {
    const { sql, name, rename, loads } = await setUp();
    await sql.transaction(async (tx) => {
      await rename(tx, 'new');
      expect(await name()).toBe('old');
      justBeforeCommit(tx, async () => expect(await name()).toBe('old'));
    });
    expect([await name(), await name(), loads.length]).toEqual(['new', 'new', 3]);
  });

  it('costs nothing when it rolls back early, and unblocks when it rolls back late', async () => {
    const { sql, name, rename, loads } = await setUp();
    const fail = () => Promise.reject(new Error('undone'));
    await expect(sql.transaction((tx) => rename(tx, 'new').then(fail))).rejects.toThrow('undone');
    expect([await name(), loads.length]).toEqual(['old', 1]);
    const failLate = (tx) => rename(tx, 'new').then(() => justBeforeCommit(tx, fail));
    await expect(sql.transaction(failLate)).rejects.toThrow('undone');
    expect([await name(), await name(), loads.length]).toEqual(['old', 'old', 2]);
  });

  it.each([
    ['invalidate', (cache, within) => cache.invalidate(1, within)],
    ['invalidateTag', (cache, within) => cache.invalidateTag('red', within)],
    ['clear', (cache, within) => cache.clear(within)],
  ])('leaves nothing stale after %s when the writer is cut off at COMMIT', async (_, tell) => {
    const { sql, cache, name, rename, redisProxy } = await setUp({ tags: () => ['red'] }, '1s');
    await sql.transaction(async (tx) => {
      await rename(tx, 'new', (within) => tell(cache, within));
      justBeforeCommit(tx, async () => {
        expect(await name()).toBe('old');
        redisProxy.refuse();
      });
    });
    expect(await name()).toBe('new');
  });

  it('sweeps away the holds of dead writers while others keep writing, and no living one', async () => {
    const { sql, cache, prefix } = await setUp();
    const [redis, holding, committing] = [redisClient(), gate(), gate()];
    const slow = sql.transaction(async (tx) => {
      await cache.invalidate('living', { tx });
      justBeforeCommit(tx, () => (holding.open(), committing.opened));
    });
    await holding.opened;
    const [holds] = await redis.keys(`${prefix}:*:holds`);
    const abandon =
      "for id = 1, 600 do redis.call('HSET', KEYS[1], 'i' .. id, cmsgpack.pack({ dead = 1 })) end";
    await redis.eval(abandon, 1, holds!);

    try {
      await eventually(async () => {
        await sql.transaction((tx) => cache.invalidate('busy', { tx }));
        return (await redis.hlen(holds!)) < 300;
      }, 5000);
      expect(await redis.hexists(holds!, 'iliving')).toBe(1);
    } finally {
      committing.open();
      await slow;
    }
  });

  it('stays blocked, with an expiry, while a COMMIT with no answer may still land', async () => {
    const { sql, name, rename, sqlProxy, prefix } = await setUp({ local: {} });
    const delayed = sqlProxy.delayRequest(/COMMIT/);
    await expect(sql.transaction((tx) => rename(tx, 'new'))).rejects.toThrow();
    expect(await name()).toBe('old');
    await (
      await delayed
    )();
    expect(await name()).toBe('new');
    const redis = redisClient();
    const life = await redis.pttl((await redis.keys(`${prefix}:*:holds`))[0]!);
    expect(life > 0 && life <= 30_000).toBe(true);
  });

  it("stays blocked when another transaction's block ends", async () => {
    const { sql, cache, name, rename, redisProxy } = await setUp({}, '1s');
    await sql.transaction(async (tx) => {
      await rename(tx, 'new');
      justBeforeCommit(tx, async () => {
        await sql.transaction((other) => cache.invalidate(1, { tx: other }));
        await cache.invalidate(1);
        expect(await name()).toBe('old');
        redisProxy.refuse();
      });
    });
    expect(await name()).toBe('new');
  });

  it('rolls back when Redis is down, unless told to commit', async () => {
    const strict = await setUp({}, '100ms');
    strict.redisProxy.refuse();
    await expect(strict.sql.transaction((tx) => strict.rename(tx, 'new'))).rejects.toMatchObject({
      status: 503,
    });
    expect(await strict.sql.manager.countBy(Member, { name: 'old' })).toBe(1);

    const lenient = await setUp({ onOutage: 'commit' }, '100ms');
    lenient.redisProxy.refuse();
    await lenient.sql.transaction((tx) => lenient.rename(tx, 'new'));
    lenient.redisProxy.restore();
    await eventually(async () => (await lenient.name()) === 'new');
  });

  it('reaches a Bloom filter that is built between its block and its COMMIT', async () => {
    const [built, mayScan] = [filterBuilds(), gate()];
    const bloom = { ids: async () => (await mayScan.opened, [1]), capacity: 100, rebuildEvery: '1s' };
    const { sql, cache, name, redisProxy, prefix } = await setUp({ bloom }, '1s');
    await sql.transaction(async (tx) => {
      await tx.insert(Member, { name: 'added' });
      await cache.added(2, { tx });
      justBeforeCommit(tx, async () => {
        mayScan.open();
        await built();
        await built();
        redisProxy.refuse();
      });
    });
    // As when the block expires.
    const redis = redisClient();
    await redis.del(await redis.keys(`${prefix}:*:holds`));
    expect(await name(2)).toBe('added');
  });
});

describe('a patch in a transaction', () => {
  const patch = (cache, name) => (within) => cache.patch(1, { name }, within);

  it('changes the entry with no load, and only if it commits', async () => {
    const { sql, cache, name, rename, loads } = await setUp();
    await sql.transaction(async (tx) => {
      await rename(tx, 'first', patch(cache, 'first'));
      await rename(tx, 'new', patch(cache, 'new'));
    });
    expect([await name(), loads.length]).toEqual(['new', 1]);

    const undone = (tx) =>
      rename(tx, 'undone', patch(cache, 'undone')).then(() => Promise.reject(new Error()));
    await sql.transaction(async (tx) => {
      await cache.patch(1, { score: 0 }, { tx });
      await tx.transaction(undone).catch(() => undefined);
    });
    expect(await name()).toBe('new');
  });

  it('never ends on the older of two values that arrive out of order', async () => {
    const { sql, cache, name, rename } = await setUp();
    await sql.transaction(async (tx) => {
      // Runs after this COMMIT and before this patch's second step.
      requireTransaction(tx).afterCompletion(() =>
        sql.transaction((next) => rename(next, 'second', patch(cache, 'second'))),
      );
      await rename(tx, 'first', patch(cache, 'first'));
    });
    expect(await name()).toBe('second');
  });
});
