import { newPrefix } from '../support/app.js';
import { DATABASES, newDatabase } from '../support/servers.js';
import { eventually, gate, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { duplicatesIn, holdUpdates, serialApp } from './support.js';

const rises = (ids: string[]) => ids.every((id, at) => at === 0 || BigInt(id) > BigInt(ids[at - 1]));

/** Leaves worker 5 as the only free id. */
function occupyOtherWorkers(dataSource) {
  const rows = times(
    1024,
    (worker) => `('order', '{worker:${worker}}', ${worker === 5 ? 0 : 9e14}, 'other')`,
  );
  return dataSource.query(`INSERT INTO redis_toolkit_serials (name, id, last_taken, owner) VALUES ${rows}`);
}

/** As `occupyOtherWorkers`, without a transaction for each id that is tried. */
function hideOtherWorkers(store) {
  const update = store.update.bind(store);
  store.update = async (key, change) =>
    key.id === '{worker:5}' ? update(key, change) : void change({ last: 9e14, owner: 'other', first: 0 });
}

async function snowflake(database: string, options = {}) {
  const { app, serials, store, dataSource } = await serialApp({ database });
  hideOtherWorkers(store);
  return { app, store, dataSource, serial: serials.define('order', { mode: 'snowflake', ...options }) };
}

describe.each(DATABASES)('a snowflake serial on $name', ({ newDatabase }) => {
  it('issues rising ids of 41, 10 and 12 bits from its epoch', async () => {
    const epoch = '2020-02-02T00:00:00+08:00';
    const { serial } = await snowflake(await newDatabase(), { epoch });
    const ids = await serial.nextMany(50_000);
    expect(rises(ids)).toBe(true);
    const id = BigInt(ids[9999]);
    const time = new Date(Date.parse(epoch) + Number(id >> 22n));
    expect(serial.parse(ids[9999])).toEqual({ time, worker: 5, sequence: Number(id & 4095n) });
    expect(Math.abs(time.getTime() - Date.now())).toBeLessThan(60_000);
    expect(['-1', '01', '1e3', String(2n ** 63n)].map((text) => serial.tryParse(text))).toEqual(
      times(4, () => null),
    );
  });

  it('refuses a worker id after a restart with the clock back, until the clock has caught up', async () => {
    const database = await newDatabase();
    const first = await snowflake(database);
    const ids = await first.serial.nextMany(1000);
    await first.app.close();

    const { serial, store } = await snowflake(database);
    const now = store.now.bind(store);
    store.now = async () => (await now()) - 60_000;
    await expect(serial.next()).rejects.toMatchObject({ code: 'SERIAL_WORKERS_BUSY' });
    store.now = now;
    ids.push(await eventually(() => serial.next(), 10_000));
    expect(rises(ids)).toBe(true);
  });

  it('stops when its lease has ended, and another takes the id over', async () => {
    const database = await newDatabase();
    const [first, second] = [await snowflake(database, { lease: '300ms' }), await snowflake(database)];
    const ids = [await first.serial.next()];
    const release = holdUpdates(first.store);
    ids.push(await eventually(() => second.serial.next()));
    // The two apps' readings of the clock differ by a round trip.
    await eventually(async () => {
      const refused = expect(first.serial.next()).rejects.toMatchObject({ code: 'SERIAL_WORKERS_BUSY' });
      release();
      await refused;
    }, 2000);
    expect(rises(ids)).toBe(true);
  });

  it('refuses another epoch, and a format that its ids could match', async () => {
    const database = await newDatabase();
    const id = await (await snowflake(database)).serial.next();
    const moved = (await snowflake(database, { epoch: '2025-02-01' })).serial;
    await expect(moved.next()).rejects.toMatchObject({ code: 'SERIAL_CONFLICT' });
    const formatted = (await serialApp({ database })).serials.define('order', {
      format: `${id.slice(0, -9)}{seq:9}`,
    });
    await expect(formatted.next()).rejects.toMatchObject({ code: 'SERIAL_CONFLICT' });
  });

  it('gets back the id of a killed process', async () => {
    const database = await newDatabase();
    const { serial, dataSource } = await snowflake(database);
    await occupyOtherWorkers(dataSource);
    const options = { database, prefix: newPrefix(), serial: { mode: 'snowflake', lease: '500ms' } };
    const worker = await startWorker(require.resolve('./serial.worker.ts'), options);
    const ids = await worker.call('take', 1000);
    await worker.kill();
    ids.push(...(await eventually(() => serial.nextMany(1000))));
    expect(new Set(ids.map((id) => serial.parse(id).worker))).toEqual(new Set([5]));
    expect(duplicatesIn(ids)).toBe(0);
  });
});

it('snowflake ids keep rising over renewals while the store’s clock goes back', async () => {
  const { serial, store } = await snowflake(await newDatabase(), { lease: '200ms' });
  const now = store.now.bind(store);
  let renewals = 0;
  store.now = async () => (await now()) - 1000 * renewals++;
  const ids: string[] = [];
  await eventually(async () => ids.push(await serial.next()) && renewals > 3);
  expect(rises(ids)).toBe(true);
});

it('a slow release at shutdown does not free an id that a late call has leased again', async () => {
  const database = await newDatabase();
  const { app, serial, store } = await snowflake(database);
  await serial.next();
  const [releasing, resume] = [gate(), gate()];
  const update = store.update;
  store.update = async (...args) => {
    store.update = update;
    releasing.open();
    await resume.opened;
    await update(...args);
  };
  const closed = app.close();
  await releasing.opened;
  const other = await snowflake(database);
  store.update = async (key, change) => {
    await update(key, change);
    if (key.id !== '{worker:5}') return;
    resume.open();
    await closed;
  };
  const id = await serial.next().catch(() => undefined);
  const otherId = await other.serial.next().catch(() => undefined);
  expect([id, otherId].filter(Boolean)).toHaveLength(1);
});
