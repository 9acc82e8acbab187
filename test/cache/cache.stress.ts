import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource } from 'typeorm';
import { RedisCaches } from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { newDatabase, privateRedis, redisClient } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { Score } from './score.js';

it('never reads a value older than a finished write, with four processes and killed writers', async () => {
  const [prefix, database, ids] = [newPrefix(), await newDatabase(), times(6, (at) => at + 1)];
  const app = await createApp({ database, typeorm: { entities: [Score] } });
  await app.get(DataSource).manager.insert(
    Score,
    ids.map(() => ({})),
  );
  const everStarted = [];
  const start = async () => {
    const worker = await startWorker(join(__dirname, 'history.worker.ts'), { prefix, database, ids });
    everStarted.push(worker);
    const ran = worker.call('run').catch((error) => (error.code === 'WORKER_EXITED' ? undefined : error));
    return { ...worker, ran };
  };
  const workers = await Promise.all(times(4, start));
  for (let kill = 0; kill < 6; kill++) {
    await sleep(2500);
    const victim = workers[kill % 4]!;
    // Only two rows get the worst death, which leaves them blocked and so never cached.
    if (kill % 3 === 2) await victim.call('dieAfterCommit', ids[kill]).catch(() => undefined);
    await victim.kill();
    expect(await victim.ran).toBeUndefined();
    workers[kill % 4] = await start();
  }
  await sleep(2500);
  await Promise.all(workers.map((worker) => worker.call('stop')));
  for (const { ran } of workers) expect(await ran).not.toHaveProperty('message');

  const history = everStarted.flatMap(({ reports }) => reports).sort((a, b) => a.at - b.at);
  const finished = new Map<number, number>();
  const stale = history.filter(({ kind, id, score }) => {
    if (kind === 'write') finished.set(id, Math.max(score, finished.get(id) ?? 0));
    return kind === 'read' && score < (finished.get(id) ?? 0);
  });
  const writes = history.filter(({ kind }) => kind === 'write').length;
  console.log({ reads: history.length - writes, writes, stale: stale.length });
  expect(stale.slice(0, 5)).toEqual([]);
  expect(writes).toBeGreaterThan(100);
}, 120_000);

it('passes under 1.5% of missing ids with a million real ones, and hides none through faults', async () => {
  const [server, prefix, built] = [await privateRedis(), newPrefix(), recordEvents('cache-filter-built')];
  let count = 1_000_000;
  let loads = 0;
  function* upTo(end) {
    for (let id = 0; id < end; id++) yield id;
  }
  const loadMany = (ids) => (
    (loads += ids.length),
    new Map(ids.filter((id) => id < count).map((id) => [id, id]))
  );
  const options = {
    loadMany,
    ttl: '1ms',
    nullTtl: '0s',
    bloom: { ids: () => upTo(count), capacity: 1_000_000 },
  } as const;
  const start = async () =>
    (await createApp({ prefix, redis: server.url })).get(RedisCaches).define('thing', options);
  const [reader, writer] = [await start(), await start()];
  const nextBuild = (before = built.length) => eventually(() => built.length > before, 60_000);

  await nextBuild();
  for (let page = 0; page < 20; page++)
    await reader.getMany(times(5000, (at) => 5_000_000 + page * 5000 + at));
  const falsePositiveRate = loads / 100_000;
  expect(falsePositiveRate).toBeLessThanOrEqual(0.015);

  let [running, reads] = [true, 0];
  const [inserted, hidden] = [[] as number[], [] as number[]];
  const check = async (ids) => {
    const values = await reader.getMany(ids);
    hidden.push(...ids.filter((id, at) => values[at] !== id));
    reads += ids.length;
  };
  const traffic = (async () => {
    while (running) {
      const ids = times(5, () => count++);
      await Promise.all(ids.map((id) => writer.added(id)));
      inserted.push(...ids);
      await check([
        ...ids,
        ...times(10, (at) =>
          at % 2 ? inserted[Math.floor(Math.random() * inserted.length)] : Math.floor(Math.random() * 1e6),
        ),
      ]);
      await sleep(2);
    }
  })();

  const [snapshot, redis] = [await server.snapshot(), redisClient(server.url)];
  const underWay = () => eventually(async () => (await redis.keys('*:next-filter')).length === 16);
  const faults = [
    async () => redis.pipeline((await redis.keys('*:filter')).map((key) => ['pexpire', key, 600_000])).exec(),
    () =>
      redis
        .flushall()
        .then(underWay)
        .then(() => redis.flushall()),
    () => server.restart(snapshot),
  ];
  for (const fault of faults) {
    await fault();
    await nextBuild();
    await check([...inserted]);
  }
  running = false;
  await traffic;
  console.log({
    falsePositiveRate,
    inserts: inserted.length,
    reads,
    builds: built.length,
    hidden: hidden.length,
  });
  expect(hidden.slice(0, 5)).toEqual([]);
}, 150_000);
