import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource } from 'typeorm';
import { DATABASES, privateRedis } from '../support/servers.js';
import { eventually, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { lockApp } from './support.js';

it('gives 64 greedy waiters in 4 processes turns that differ by under 10%', async () => {
  const { locks, prefix, queued } = await lockApp();
  const workers = await Promise.all(
    times(4, () => startWorker(join(__dirname, 'lock.worker.ts'), { prefix })),
  );
  const start = await locks.acquire('k');
  const until = Date.now() + 6000;
  const running = Promise.all(workers.map((worker) => worker.call('greed', 'k', 16, until)));
  await queued('k', 64);
  await start.release();
  const turns = (await running).flat();
  const [fewest, most] = [Math.min(...turns), Math.max(...turns)];
  console.log({ waiters: turns.length, fewest, most });
  expect((most - fewest) / most).toBeLessThan(0.1);
});

it.each(DATABASES)(
  'loses no committed update on $name while holders are killed or paused and Redis is flushed',
  async ({ newDatabase }) => {
    const server = await privateRedis();
    const options = { redis: server.url, database: await newDatabase() };
    const { app, locks, prefix } = await lockApp(options);
    const sql = app.get(DataSource);
    await sql.query('CREATE TABLE account (total int)');
    await sql.query('CREATE TABLE receipt (total int)');
    await sql.query('INSERT INTO account VALUES (0)');
    const total = async () => (await sql.query('SELECT total FROM account'))[0].total;

    const reports: { total?; code?; unexpected? }[][] = [];
    const living = new Map();
    async function hire() {
      const worker = await startWorker(join(__dirname, 'adder.worker.ts'), { prefix, ...options });
      reports.push(worker.reports as never);
      living.set(await worker.call('pid'), { ...worker, done: worker.call('work').catch(() => undefined) });
    }
    const holder = () =>
      eventually(async () => {
        const pid = Number((await locks.inspect('account')).holders[0]!.process.split(':').at(-1));
        return living.has(pid) && pid;
      }) as Promise<number>;
    async function progress() {
      const before = await total();
      await eventually(async () => (await total()) >= before + 15);
    }

    await Promise.all(times(4, hire));
    for (let round = 0; round < 4; round++) {
      for (let flush = 0; flush < 5; flush++) await progress().then(() => server.command('FLUSHALL'));
      for (let pause = 0; pause < 2; pause++) {
        const paused = living.get(await holder());
        paused.signal('SIGSTOP');
        await sleep(700);
        paused.signal('SIGCONT');
        await progress();
      }
      const pid = await holder();
      await living.get(pid).kill();
      living.delete(pid);
      await hire();
    }
    await progress();
    await Promise.all([...living.values()].map((worker) => worker.call('stop').then(() => worker.done)));

    const receipts = (await sql.query('SELECT total FROM receipt ORDER BY total')).map((row) => row.total);
    const results = reports.flat();
    const confirmed = results.flatMap((result) => result.total ?? []);
    console.log({
      committed: receipts.length,
      confirmed: confirmed.length,
      refused: results.length - confirmed.length,
    });
    expect(results.filter(({ unexpected }) => unexpected)).toEqual([]);
    expect(receipts).toEqual(times(await total(), (at) => at + 1));
    expect(new Set(confirmed).size).toBe(confirmed.length);
    expect(receipts).toEqual(expect.arrayContaining(confirmed));
  },
  120_000,
);
