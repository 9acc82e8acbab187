import { join } from 'node:path';
import { newPrefix } from '../support/app.js';
import { eventually, times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';

it('loads once for 4 processes × 100 cold reads, however slow the loader, and once more if it dies', async () => {
  const prefix = newPrefix();
  const workers = await Promise.all(
    times(4, () => startWorker(join(__dirname, 'stampede.worker.ts'), { prefix })),
  );
  const loadsOf = (id) => workers.flatMap(({ reports }) => reports).filter((loaded) => loaded === id).length;
  const readAll = async (from, id, millis) =>
    (await Promise.all(from.map((worker) => worker.call('read', id, 100, millis)))).flat();
  const [doomed, ...others] = workers;

  const cold = await readAll(workers, 'cold', 50);
  expect([loadsOf('cold'), cold]).toEqual([1, times(400, () => cold[0])]);

  doomed!.call('read', 'orphan', 1, 50_000).catch(() => undefined);
  await eventually(() => loadsOf('orphan') === 1);
  await doomed!.kill();
  // The slow load outlasts a lease that is not renewed.
  const [orphan, slow] = await Promise.all([readAll(others, 'orphan', 0), readAll(others, 'slow', 3300)]);
  expect([loadsOf('orphan'), loadsOf('slow'), orphan.length, slow.length]).toEqual([2, 1, 300, 300]);
});
