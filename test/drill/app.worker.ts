// One process of the drill's app.
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { DataSource } from 'typeorm';
import { serveCommands } from '../support/serve-commands.js';
import { openHistory } from './history.js';
import { seeded } from './random.js';
import { recipesKit } from './recipes-kit.js';
import { toolkitKit } from './toolkit-kit.js';
import { callers } from './workload.js';

let skewMs = 0;
const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) =>
    Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
});

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

void serveCommands((app, { id, seed, folder, recipes, address, skus }) => {
  const history = openHistory(folder, id);
  process.on('unhandledRejection', (error) => history.note('unhandled', (error as Error).stack));
  process.on('uncaughtException', (error) => history.note('unhandled', error.stack));

  const sql = app.get(DataSource);
  const kit = recipes ? recipesKit(sql, address) : toolkitKit(app);
  const unserved = new Set<string>();
  let stopping = false;

  // Calls in flight are not waited for, and there is no process.exit: the toolkit must see to both.
  process.on('SIGTERM', async () => {
    stopping = true;
    await kit.close?.();
    await app.close();
    process.disconnect();
  });

  return {
    start(origin: number) {
      kit.start?.();
      const all = callers({
        kit,
        sql,
        history,
        random: seeded(seed, 'process', id),
        process: id,
        origin,
        skus,
      });
      all.forEach(async ({ name, pauseMs, step }) => {
        while (!stopping) {
          const asked = unserved.has(name);
          if ((await step()) && asked) unserved.delete(name);
          await sleep(pauseMs);
        }
      });
      return all.map(({ name }) => name);
    },
    /** Resolves to the callers that begin and finish no step in full within the limit. */
    async stalled(names: string[], limitMs: number) {
      for (const name of names) unserved.add(name);
      for (let waited = 0; unserved.size > 0 && waited < limitMs; waited += 25) await sleep(25);
      return [...unserved];
    },
    skewClock: (ms: number) => void (skewMs = ms),
    heapBytes() {
      collectGarbage();
      return process.memoryUsage().heapUsed;
    },
  };
});
