import { newPrefix } from '../support/app.js';
import { DATABASES, privateRedis, redisClient } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { duplicatesIn } from './support.js';

const WORKER = require.resolve('./serial.worker.ts');
const ORDER = { format: 'ORD{yyyyMMdd}{seq:9}', timeZone: 'Asia/Shanghai' };

jest.setTimeout(140_000);

describe.each(DATABASES)('on $name', ({ newDatabase }) => {
  async function fleet(size: number, more = {}) {
    const redis = await privateRedis(['--maxmemory-policy', 'allkeys-lru']);
    const options = { database: await newDatabase(), prefix: newPrefix(), redis: redis.url, serial: ORDER };
    const start = () => startWorker(WORKER, { ...options, timeout: '300ms', ...more });
    const workers = await Promise.all(times(size, start));
    const take = async (count: number) =>
      (await Promise.all(workers.map((worker) => worker.call('take', count)))).flat();
    return { redis, start, workers, take };
  }

  it('four processes issue a million numbers through every kind of fault, and none repeats', async () => {
    const { redis, start, workers } = await fleet(4);
    const failures: unknown[] = [];
    const run = (worker) =>
      void worker.call('stream', 10).catch((error) => error.code === 'WORKER_EXITED' || failures.push(error));
    const issued = () => workers.reduce((sum, { reports }) => sum + reports.length * 250, 0);
    const progress = async (count: number) => {
      const goal = issued() + count;
      await eventually(() => failures.length > 0 || issued() >= goal, 60_000);
      expect(failures).toEqual([]);
    };
    const client = redisClient(redis.url);
    const backOnRedis = async () => {
      await client.config('RESETSTAT');
      await eventually(async () => (await client.info('commandstats')).includes('cmdstat_hincrby'));
    };
    let killed = 0;
    const faults = [
      async function restore() {
        const snapshot = await redis.snapshot();
        await progress(10_000);
        await redis.restart(snapshot);
      },
      () => redis.command('FLUSHALL'),
      async function evict() {
        await client.config('SET', 'maxmemory', '1');
        await progress(2000);
        await client.config('SET', 'maxmemory', '0');
      },
      async function freeze() {
        redis.freeze();
        await progress(10_000);
        redis.thaw();
      },
      async function killWorker() {
        await workers[killed++].kill();
        workers.push(await start());
        run(workers.at(-1));
      },
    ];

    workers.forEach(run);
    let rounds = 0;
    for (; issued() < 1_000_000 || rounds < 3; rounds++) {
      for (const fault of faults) {
        await backOnRedis();
        await progress(20_000);
        await fault();
      }
    }
    await progress(10_000);
    const numbers = workers.flatMap(({ reports }) => reports.flat());
    console.log(`${numbers.length} numbers, ${rounds * faults.length} faults`);
    expect(duplicatesIn(numbers)).toBe(0);
  });

  it('two processes issue 230,000 numbers with Redis down, and none repeats then or after', async () => {
    const { redis, take } = await fleet(2);
    const before = await take(1000);
    const snapshot = await redis.snapshot();
    await redis.kill();
    const during = await take(115_000);
    expect(during).toHaveLength(230_000);

    await redis.restart(snapshot);
    const after: string[] = [];
    await eventually(async () => {
      after.push(...(await take(100)));
      return ((await redis.command('INFO', 'commandstats')) as string).includes('cmdstat_hincrby');
    });
    expect(duplicatesIn([before, during, after, await take(20_000)].flat())).toBe(0);
  });

  it('four processes leave no gap when nothing fails', async () => {
    const { take } = await fleet(4, { timeout: '30s', serial: { format: '{seq:6}' } });
    const numbers = Uint32Array.from(await take(50_000), Number).sort();
    expect(numbers).toHaveLength(200_000);
    expect(numbers.findIndex((number, at) => number !== at + 1)).toBe(-1);
  });
});
