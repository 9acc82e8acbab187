import { join } from 'node:path';
import { newPrefix } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { DATABASES, privateRedis } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { one, openShop } from './shop.js';

const [UNITS, ATTEMPTS, WAVE] = [1000, 100_000, 250];
const STEPS = [
  ...['items', 'entries', 'apply', 'apply in tx'].flatMap((call) => [`before ${call}`, `after ${call}`]),
  ...['in tx', 'after COMMIT', 'in onExpired'],
];
const inventory = { refresh: '200ms', hold: '2s' } as const;

describe.each(DATABASES)('a flash sale on $name', ({ newDatabase }) => {
  it('never oversells and strands nothing, through Redis losses, lost COMMIT replies and kills', async () => {
    const [redis, database, prefix] = [await privateRedis(), await newDatabase(), newPrefix()];
    const proxy = await faultProxy(database);
    const reported = new Set<string>();
    const { stock, dataSource, stored, figures } = await openShop(
      { database, prefix, redis: redis.url },
      // It does not sweep, so that the workers are the ones to be killed while they do.
      { ...inventory, refresh: '1h' },
    );
    await dataSource.query('CREATE TABLE orders (id varchar(40))');
    await stock.create('a', { stock: UNITS });

    const workers: Awaited<ReturnType<typeof startWorker>>[] = [];
    const options = {
      database: proxy.url,
      prefix,
      redis: redis.url,
      typeorm: { synchronize: false },
      inventory,
    };
    // A lost COMMIT reply may hit a worker while it starts.
    const start = async () => {
      const worker = await eventually(() => startWorker(join(__dirname, 'seller.worker.ts'), options));
      workers.push(worker);
      return worker;
    };
    const seen = { attempts: 0, flushes: 0, restores: 0, lostCommits: 0, kills: 0, mostSold: 0 };
    const failures: Record<string, number> = {};
    const steps = [...STEPS];
    let [issued, snapshot] = [0, await redis.snapshot()];

    async function sell() {
      let [worker, waves] = [await start(), 0];
      while (seen.attempts < ATTEMPTS || seen.kills < STEPS.length) {
        try {
          if (++waves === 8 && steps.length > 0) await worker.call('dieAt', steps.pop());
          const codes = await worker.call(
            'sell',
            times(WAVE, () => String(issued++)),
          );
          for (const code of codes) failures[code] = (failures[code] ?? 0) + 1;
          seen.attempts += WAVE;
        } catch (error) {
          if ((error as { code? }).code !== 'WORKER_EXITED') throw error;
          seen.kills++;
          [worker, waves] = [await start(), 0];
        }
      }
    }

    let selling = true;
    async function disturb() {
      for (let round = 1; selling; round++) {
        await eventually(() => !selling || seen.attempts >= round * 2500, 100_000);
        if (round % 4 === 0) await redis.restart(snapshot).then(() => seen.restores++);
        if (round % 4 === 1) snapshot = await redis.snapshot();
        if (round % 4 === 2) await redis.command('FLUSHALL').then(() => seen.flushes++);
        void proxy.loseReply(/COMMIT\b|WITH step0/).then(() => seen.lostCommits++);
        const [left, reserved, sold] = await stored();
        expect([left >= 0, reserved >= 0, left + reserved + sold]).toEqual([true, true, UNITS]);
        seen.mostSold = Math.max(seen.mostSold, sold);
      }
    }
    await Promise.all([Promise.all(times(4, sell)).finally(() => (selling = false)), disturb()]);

    const entries = async () => {
      const rows = await dataSource.query('SELECT id, body, task FROM redis_toolkit_stock_entries');
      return rows.map(({ id, body, task }) => ({
        id: String(id),
        task: String(task),
        ...JSON.parse(String(body)),
      }));
    };
    await eventually(async () => (await entries()).every(({ task }) => task === 'prune'));
    const all = await entries();
    const sales = all.filter(({ request, ended }) => request.kind === 'deduct' || ended === 'confirmed');
    const sold = sales.length - all.filter(({ request }) => request.kind === 'refund').length;
    expect(sold).toBeLessThanOrEqual(UNITS);
    expect(await stored()).toEqual([UNITS - sold, 0, sold]);

    const atRest = await openShop({ database, prefix, redis: redis.url }, inventory);
    await eventually(async () => expect(await atRest.figures()).toEqual([UNITS - sold, 0, sold]));

    const ids = (rows) => rows.map(({ id }) => id).sort();
    const inTransactions = ids(sales).filter((id) => id.startsWith('tx-'));
    expect(ids(await dataSource.query('SELECT id FROM orders'))).toEqual(inTransactions);
    const reports = workers.flatMap((worker) => worker.reports) as { sold?: string; expired?: string }[];
    const saleIds = new Set(ids(sales));
    expect(reports.filter(({ sold }) => sold && !saleIds.has(sold))).toEqual([]);
    for (const { expired } of reports) if (expired) reported.add(expired);
    expect([...reported].sort()).toEqual(ids(all.filter(({ ended }) => ended === 'expired')));

    await Promise.all(times(UNITS, () => stock.tryDeduct(one())));
    expect([await stored(), await figures()]).toEqual([
      [0, 0, UNITS],
      [0, 0, UNITS],
    ]);
    expect(Math.min(seen.flushes, seen.restores, seen.lostCommits)).toBeGreaterThan(5);
    console.log({ ...seen, sales: sales.length, sold, expired: reported.size, failures });
  }, 300_000);
});
