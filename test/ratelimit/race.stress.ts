import { join } from 'node:path';
import { faultProxy } from '../support/proxy.js';
import { privateRedis } from '../support/servers.js';
import { times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { ALGORITHMS, createLimiter, farFrom } from './limiter.js';

const WORKER = join(__dirname, 'race.worker.ts');

test('four processes racing on one key admit exactly the limit, with each algorithm', async () => {
  const { limiter, prefix } = await createLimiter();
  const workers = await Promise.all(times(4, () => startWorker(WORKER, { prefix })));
  const race = async (limits: object[]) =>
    (await Promise.all(workers.map((worker) => worker.call('race', limits, 25_000)))).reduce((a, b) => a + b);

  for (const algorithm of ALGORITHMS) {
    // Long enough that a token bucket refills nothing during the race.
    const rule = { limit: 50_000, window: '1y', algorithm } as const;
    expect(await race([{ key: 'one', ...rule }])).toBe(50_000);

    const wide = { ...rule, bucket: 'wide' };
    const narrow = { ...rule, bucket: 'narrow', limit: 10_000 };
    expect(
      await race([
        { key: 'one', ...wide },
        { key: farFrom('one'), ...narrow },
      ]),
    ).toBe(10_000);
    expect(await limiter.peek('one', wide)).toMatchObject({ remaining: 40_000 });
    await Promise.all([limiter.reset('one', [rule, wide]), limiter.reset(farFrom('one'), narrow)]);
  }
});

test.each([
  ['allowed', 5, false],
  ['refused', 0, false],
  ['decided during an outage', 5, true],
])('the heap is flat over a million new keys that are %s', async (_, limit, outage) => {
  const proxy = await faultProxy((await privateRedis()).url);
  if (outage) proxy.refuse();
  const worker = await startWorker(WORKER, {
    prefix: 'heap',
    redis: proxy.url,
    timeout: outage ? '100ms' : '10s',
  });

  expect(await worker.call('heapGrowth', { limit, window: '1s' }, 1_000_000)).toBeLessThan(5_000_000);
});
