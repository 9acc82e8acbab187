import { newPrefix } from '../support/app.js';
import { DATABASES, newDatabase } from '../support/servers.js';
import { eventually } from '../support/wait.js';
import { redisWithClock } from './clock.js';
import { inTurn, serialApp } from './support.js';

const DAILY = { format: '{yyyyMMdd}-{seq:4}', timeZone: 'Asia/Shanghai' };

describe.each(DATABASES)('dates on $name', ({ newDatabase }) => {
  async function setUp(time: string, options, more = {}) {
    const redis = await redisWithClock(time);
    const app = await serialApp({ database: await newDatabase(), redis: redis.url, ...more });
    return { ...redis, store: app.store, serial: app.serials.define('order', options) };
  }

  it.each(['ordered', 'segment'])(
    'a half-used %s range gives way to the new date at Redis’s midnight, whatever the host’s clock says',
    async (mode) => {
      const { serial, setClock } = await setUp('2031-12-31T23:59:59.950+08:00', { ...DAILY, mode });
      expect(await inTurn(serial, 2)).toEqual(['20311231-0001', '20311231-0002']);
      const midnight = performance.now() + 50;
      await eventually(() => performance.now() >= midnight);
      await setClock('2032-01-01T00:00:00+08:00');
      expect(await inTurn(serial, 2)).toEqual(['20320101-0001', '20320101-0002']);
    },
  );

  it('a 25-hour day is one period, and its key outlives it', async () => {
    const options = { ...DAILY, timeZone: 'America/New_York' };
    const { serial, setClock, client } = await setUp('2030-11-03T00:00:00-04:00', options);
    expect(await serial.next()).toBe('20301103-0001');
    const [key] = await client.keys('*:range:*');
    expect(await client.ttl(key)).toBeGreaterThan(25 * 3600);
    await setClock('2030-11-03T23:59:00-05:00');
    expect(await serial.next()).toBe('20301103-0002');
    await client.del(key);
    expect(await serial.next()).toBe('20301103-0011');
  });

  it('an hour that comes twice goes on counting', async () => {
    const options = { format: '{yyMMddHH}-{seq:4}', timeZone: 'Antarctica/Troll' };
    const { serial, setClock } = await setUp('2030-10-27T01:30:00+02:00', options);
    const numbers = [await serial.next()];
    for (const time of ['02:30:00+02:00', '01:30:00Z', '02:30:00Z']) {
      await setClock(`2030-10-27T${time}`);
      numbers.push(await serial.next());
    }
    expect(numbers).toEqual(['30102701-0001', '30102702-0001', '30102701-0002', '30102702-0002']);
  });

  it('SQL’s clock dates the numbers in an outage', async () => {
    const options = { format: '{yyyy}-{seq:4}', timeZone: 'UTC' };
    const { serial, server, store } = await setUp('2001-06-01', options, { timeout: '300ms' });
    await eventually(async () => (await serial.next()).startsWith('2001-'));
    expect(Math.abs((await store.now()) - Date.now())).toBeLessThan(60_000);
    store.now = async () => Date.parse('2077-06-01');
    await server.kill();
    await eventually(async () => (await serial.next()).startsWith('2077-'));
  });
});

it('follows a zone whose hours start at a quarter past, and shows midnight as 00', async () => {
  const { url, setClock } = await redisWithClock('2030-03-01T18:14:59Z');
  const { serials } = await serialApp({ database: await newDatabase(), redis: url });
  const serial = serials.define('order', { format: '{yyyy-MM-dd HH}/{seq}', timeZone: 'Asia/Kathmandu' });
  expect(await serial.next()).toBe('2030-03-01 23/1');
  await setClock('2030-03-01T18:15:00Z');
  expect(await serial.next()).toBe('2030-03-02 00/1');
});

it('lets the key of every period and scope expire', async () => {
  const { url, client } = await redisWithClock('2030-03-01');
  const { serials } = await serialApp({ database: await newDatabase(), redis: url, prefix: newPrefix() });
  await serials.define('daily', DAILY).next();
  await serials.define('scoped', { format: '{scope}-{seq:4}' }).next({ scope: 'a' });
  const ttls = await Promise.all((await client.keys('*:serial:*')).map((key) => client.ttl(key)));
  expect(ttls.map((seconds) => Math.round(seconds / 86_400)).sort()).toEqual([2, 400]);
});
