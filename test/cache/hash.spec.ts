import { redisClient } from '../support/servers.js';
import { eventually } from '../support/wait.js';
import { entryKeys, fleet } from './source.js';

class Profile {
  name = 'Ada';
  seen = new Date(5);
  'a "quoted"/名' = '?';
}

const profiles = (options = {}) => fleet({ 1: new Profile() }, options, {}, 'defineHash');

describe('a hash cache', () => {
  it('stores one Redis field for each field, and reads only those asked for', async () => {
    const { cache, loads, prefix } = await profiles();
    for (let round = 0; round < 2; round++) {
      const picked = await cache.getFields(1, ['seen', 'a "quoted"/名', 'none', 'constructor']);
      expect(picked).toBeInstanceOf(Profile);
      expect({ ...picked }).toStrictEqual({ seen: new Date(5), 'a "quoted"/名': '?' });
      expect(await cache.getFields(2, ['name'])).toBeNull();
    }
    expect(loads).toEqual([1, 2]);
    const redis = redisClient();
    expect(
      await redis.hget(
        (await entryKeys(redis, prefix)).find((key) => key.endsWith(':1'))!,
        'name',
      ),
    ).toBe('"name":"Ada"');
  });

  it('loads patched fields again, and keeps serving the others', async () => {
    const { cache, rows, loads } = await profiles();
    await cache.get(1);
    rows.set('1', Object.assign(new Profile(), { name: 'newest' }));
    await cache.patch(1, { name: 'an older write, arriving late' });
    expect([await cache.getFields(1, ['seen']), loads.length]).toEqual([{ seen: new Date(5) }, 1]);
    expect([await cache.getFields(1, ['name']), loads.length]).toEqual([{ name: 'newest' }, 2]);
  });

  it('makes nothing appear when the patched entry has expired', async () => {
    const { cache, prefix } = await profiles({ ttl: '1ms' });
    await cache.get(1);
    await cache.get(1);
    const redis = redisClient();
    await eventually(async () => (await redis.keys(`${prefix}:*:thing:[el]:*`)).length === 0);
    await cache.patch(1, { name: 'Grace' });
    expect(await entryKeys(redis, prefix)).toEqual([]);
  });

  it('ends a cached null, and a slow load, with a patch', async () => {
    const { cache, rows, holdNextLoad } = await profiles();
    await cache.get(2);
    const slow = holdNextLoad();
    const early = cache.get(1);
    await slow.began;
    for (const id of ['1', '2']) {
      rows.set(id, { name: 'Grace' });
      await cache.patch(id, { name: 'Grace' });
    }
    slow.resume();
    await early;
    expect(await cache.getMany([1, 2])).toEqual([{ name: 'Grace' }, { name: 'Grace' }]);
  });

  it('refuses values that are not objects, and bad field lists', async () => {
    const { cache } = await fleet({ 1: [1], 2: 'text', 3: {} }, {}, {}, 'defineHash');
    for (const id of [1, 2]) await expect(cache.get(id)).rejects.toMatchObject({ code: 'UNCACHEABLE_VALUE' });
    expect([await cache.get(3), await cache.get(3), await cache.getFields(3, [])]).toEqual([{}, {}, {}]);
    for (const call of [
      () => cache.getFields(3, 'name'),
      () => cache.getFields(3, ['']),
      () => cache.patch(3, null),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
  });
});
