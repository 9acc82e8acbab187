import { auditSerials, highestSerial } from 'nestjs-redis-toolkit/typeorm';
import { unlessStuck } from '../../src/serial/start-after.js';
import { newPrefix } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { DATABASES } from '../support/servers.js';
import { times } from '../support/wait.js';
import { redisWithClock } from './clock.js';
import { Order, serialApp, sorted } from './support.js';

describe.each(DATABASES)('on $name', ({ newDatabase }) => {
  async function setUp(numbers: (string | null)[], options = {}) {
    const typeorm = { entities: [Order], poolSize: 10 };
    const { serials, dataSource } = await serialApp({ database: await newDatabase(), typeorm, ...options });
    const orders = dataSource.getRepository(Order);
    await orders.insert(numbers.map((number) => ({ number })));
    return { serials, dataSource, orders, startAfter: highestSerial(orders, 'number') };
  }

  it('a first deployment starts above today’s numbers, and tomorrow starts from 1', async () => {
    const { url, setClock } = await redisWithClock('2030-01-02T12:00Z');
    const existing = [
      'O_2030010200041',
      'O_2030010200007',
      'O_2030010199999',
      'O_20300102TEST9',
      'OX2030010299999',
    ];
    const { serials, startAfter } = await setUp([...existing, 'O', null], { redis: url });
    const options = { format: 'O_{yyyyMMdd}{seq:5}', timeZone: 'UTC', startAfter };
    const serial = serials.define('order', options);
    expect(await serial.next()).toBe('O_2030010200042');
    await setClock('2030-01-03T12:00Z');
    expect(await serial.next()).toBe('O_2030010300001');
  });

  it('highestSerial reads scopes, suffixes, other widths and integer columns', async () => {
    const { serials, orders, startAfter } = await setUp([
      'A1001/x',
      'A17/x',
      '仓%005/x',
      'W99',
      'W1000',
      'S42',
    ]);
    const scoped = serials.define('scoped', { format: '{scope}{seq:4}/x', startAfter });
    expect(await scoped.next({ scope: 'A' })).toBe('A1002/x');
    expect(await scoped.next({ scope: 'A1' })).toBe('A10001/x');
    const narrow = serials.define('narrow', { format: '{scope}{seq:3}/x', startAfter });
    expect(await narrow.next({ scope: '仓%' })).toBe('仓%006/x');
    expect(await serials.define('wide', { format: 'W{seq:2}', onOverflow: 'widen', startAfter }).next()).toBe(
      'W1001',
    );
    expect(await serials.define('short', { format: 'S{seq:5}', startAfter }).next()).toBe('S00043');

    await orders.insert([{ code: '9' }, { code: '100' }]);
    const numeric = serials.define('code', { format: '{seq:6}', startAfter: highestSerial(orders, 'code') });
    expect(await numeric.next()).toBe('000101');
    expect(() => highestSerial(orders, 'orderNo')).toThrow("no column 'orderNo'; it has id, number, code");
  });

  it('highestSerial answers while the callers’ transactions fill the pool', async () => {
    const { serials, dataSource, startAfter } = await setUp(['0100']);
    for (const mode of ['ordered', 'gapless'] as const) {
      const serial = serials.define(mode, { mode, format: '{seq:4}', startAfter });
      const numbers = await Promise.all(times(30, () => dataSource.transaction((tx) => serial.next({ tx }))));
      expect(sorted(numbers)).toEqual(times(30, (at) => 101 + at));
    }
  });

  it('an audit reports duplicates, malformed numbers and density', async () => {
    const many = times(6000, (at) => `B-${String(at + 1).padStart(4, '0')}`);
    const odd = times(150, (at) => `old${at}`);
    const { serials, orders } = await setUp([
      'A-0002',
      'A-0002',
      'A-0002',
      'A-0005',
      null,
      null,
      ...odd,
      ...many,
    ]);
    const audit = await auditSerials(
      serials.define('order', { format: '{scope}-{seq:4}' }),
      orders,
      'number',
    );
    expect(audit).toMatchObject({
      rows: 6156,
      missing: 2,
      duplicates: { count: 1, examples: [{ number: 'A-0002', rows: 3 }] },
      malformed: { count: 150, examples: times(100, () => expect.stringMatching(/^old/)) },
      periods: [
        { prefix: 'A-', count: 2, lowest: 2, highest: 5, density: 0.5 },
        { prefix: 'B-', count: 6000, lowest: 1, highest: 6000, density: 1 },
      ],
    });
  });

  it('an audit reads snowflake ids in a bigint column exactly', async () => {
    const { serials, orders } = await setUp(['x']);
    const serial = serials.define('event', { mode: 'snowflake' });
    const ids = await serial.nextMany(3);
    await orders.insert([...ids, ids[1]].map((code) => ({ code })));
    expect(await auditSerials(serial, orders, 'code')).toMatchObject({
      duplicates: { count: 1, examples: [{ number: ids[1], rows: 2 }] },
      malformed: { count: 0 },
    });
  });
});

describe('startAfter', () => {
  const define = async (startAfter, format = '77{seq:3}') =>
    (await serialApp()).serials.define('order', { format, durability: 'redis', startAfter });

  it.each([
    [41, '77042'],
    [41n, '77042'],
    ['41', '77042'],
    ['770', '77771'],
    ['77041', '77042'],
    [null, '77001'],
    [undefined, '77001'],
  ])('may give %p', async (highest, expected) => {
    expect(await (await define(async () => highest)).next()).toBe(expected);
  });

  it.each([NaN, -1, 1.5, 77041, '76041', 'abc', '', [[]], { max: 4 }])(
    'issues nothing if it gives %p',
    async (highest) => {
      await expect((await define(() => highest)).next()).rejects.toMatchObject({
        code: 'SERIAL_START_FAILED',
      });
    },
  );

  it('also holds against a range that an earlier process left in Redis', async () => {
    const prefix = newPrefix();
    const numbers: string[] = [];
    for (const startAfter of [undefined, 1, 3, 500]) {
      const { serials } = await serialApp({ prefix });
      numbers.push(
        await serials.define('order', { format: '{seq:4}', durability: 'redis', startAfter }).next(),
      );
    }
    expect(numbers).toEqual(['0001', '0002', '0004', '0501']);
  });

  it('is asked again after it failed, and then no more', async () => {
    const startAfter = jest.fn().mockRejectedValueOnce(new Error('no table')).mockResolvedValue(5);
    const serial = await define(startAfter, '{scope}-{seq:3}');
    await expect(serial.next({ scope: 'a' })).rejects.toThrow('startAfter failed: no table');
    expect(await serial.next({ scope: 'a' })).toBe('a-006');
    await serial.nextMany(100, { scope: 'a' });
    const period = { prefix: 'a-', suffix: '', width: 3, maxWidth: 3, scope: 'a' };
    expect(startAfter.mock.calls).toEqual([[period], [period]]);
  });

  it('fails its callers if it never answers', async () => {
    jest.useFakeTimers();
    onCleanup(() => jest.useRealTimers());
    const stuck = unlessStuck('serial', new Promise(() => undefined));
    jest.advanceTimersByTime(10_000);
    await expect(stuck).rejects.toThrow('use highestSerial()');
  });
});
