import { join } from 'node:path';
import { DATABASES, privateRedis } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import type { FlushStep } from './counter.worker.js';
import { setUp } from './setup.js';

const WORKER = join(__dirname, 'counter.worker.ts');
const STEPS: FlushStep[] = ['seal', 'read', 'write', 'commit', 'drop'];
const LIMIT_MS = 300_000;

async function start(appOptions = {}) {
  const server = await privateRedis();
  const context = await setUp({ redis: server.url, ...appOptions });
  const worker = (options = {}) => startWorker(WORKER, { ...context.shared, ...options });
  return { server, worker, ...context };
}

describe.each(DATABASES)('on $name', ({ newDatabase }) => {
  it(
    'counts a million increments exactly, with flushers killed at every step and flushed snapshots restored',
    async () => {
      const { server, worker, views, stored } = await start({ database: await newDatabase() });
      const counters = await Promise.all(times(4, () => worker({ flushEvery: '50ms' })));
      const ids = times(1000, (id) => id);
      const snapshots: Buffer[] = [];
      for (let round = 1; round <= 10; round++) {
        const flusher = await worker();
        const counting = Promise.all(
          counters.map((one) => one.call('increment', round % 2 ? 24_000 : 26_000)),
        );
        await expect(flusher.call('flushAndDie', STEPS[round % 5])).rejects.toMatchObject({
          code: 'WORKER_EXITED',
        });
        snapshots.push(await server.snapshot());
        await counting;

        const each = round * 50 - (round % 2) * 2;
        const expectExact = async () =>
          expect(await views.getMany(['hot', ...ids])).toEqual([each * 1000, ...ids.map(() => each)]);
        await expectExact();
        await views.flush();
        await server.restart(snapshots[round % 3 ? round - 1 : round >> 1]);
        await expectExact();
      }
      await views.flush();
      expect(await stored()).toMatchObject({ hot: 500_000, ...ids.map(() => 500) });
    },
    LIMIT_MS,
  );

  it(
    'records exactly 100,000 events, with 20% redelivered, consumers killed and Redis down for a while',
    async () => {
      const { server, worker, views } = await start({ database: await newDatabase(), timeout: '1s' });
      const consume = async (queue: number[], index: number) => {
        for (let kills = 0; ; kills++) {
          const consumer = await worker();
          const consuming = consumer.call('consume', queue);
          if (kills === 3) return consuming;
          consuming.catch(() => undefined);
          await eventually(() => consumer.reports.length >= Math.min(5000, queue.length), LIMIT_MS);
          await consumer.kill();
          if (index === 0 && kills === 0) await server.kill();
          if (index === 0 && kills === 2) await server.restart();
          const acknowledged = new Set(consumer.reports);
          queue = queue.filter((eventId) => !acknowledged.has(eventId));
        }
      };
      const deliveries = times(100_000, (id) => (id % 5 ? [id] : [id, id])).flat();
      await Promise.all(
        times(2, (index) =>
          consume(
            deliveries.filter((_, at) => at % 2 === index),
            index,
          ),
        ),
      );
      expect(await views.getMany(times(100, (id) => id))).toEqual(times(100, () => 1000));
    },
    LIMIT_MS,
  );
});

it(
  'counts none of a million increments twice when snapshots are restored in mid-flight',
  async () => {
    const { server, worker, views, query } = await start();
    const counters = await Promise.all(times(4, () => worker({ flushEvery: '50ms' })));
    let snapshot: Buffer | undefined;
    for (let from = 0; from < 1_000_000; from += 200_000) {
      const starts = times(4, (at) => from + at * 50_000);
      const counting = Promise.all(
        starts.map((id, at) => counters[at]!.call('incrementEachOnce', id, id + 50_000)),
      );
      await eventually(async () => (await views.get(from + 1000)) === 1, LIMIT_MS);
      snapshot = await server.snapshot();
      await eventually(async () => (await views.get(from + 20_000)) === 1, LIMIT_MS);
      await server.restart(snapshot);
      await counting;
    }
    await views.flush();
    await server.restart(snapshot);
    await views.flush();
    const [{ ids, most }] = await query(
      'SELECT count(*) AS ids, max(total) AS most FROM redis_toolkit_counter_totals',
    );
    expect(Number(most)).toBe(1);
    // At most the part of each round between its snapshot and its restart can be lost.
    expect(Number(ids)).toBeGreaterThan(5000);
  },
  LIMIT_MS,
);

it(
  'flushes a million ids in small pages, and gives their memory back',
  async () => {
    const { server, worker, views, query } = await start();
    await (await worker()).call('incrementEachOnce', 0, 1_000_000);
    await views.flush();
    const [{ ids, sum }] = await query(
      'SELECT count(*) AS ids, sum(total) FROM redis_toolkit_counter_totals',
    );
    expect([Number(ids), Number(sum)]).toEqual([1_000_000, 1_000_000]);
    const figure = async (section: string, pattern: RegExp) =>
      Number(pattern.exec((await server.command('INFO', section)) as string)![1]);
    expect(await figure('commandstats', /cmdstat_hscan:calls=(\d+)/)).toBeGreaterThan(1500);
    await eventually(async () => (await figure('memory', /used_memory:(\d+)/)) < 5e6);
  },
  LIMIT_MS,
);
