import { RedisCounters } from 'nestjs-redis-toolkit';
import { isOutage } from '../../src/core/errors.js';
import { Generations } from '../../src/counter/generations.js';
import { SqlCounterStore } from '../../src/typeorm/counter/sql-counter-store.js';
import { TableTotals } from '../../src/typeorm/counter/table-totals.js';
import { report, serveCommands } from '../support/serve-commands.js';

const FLUSH_STEPS = {
  seal: [Generations, 'seal'],
  read: [Generations, 'amounts'],
  write: [TableTotals, 'add'],
  commit: [SqlCounterStore, 'add'],
  drop: [Generations, 'drop'],
} as const;

export type FlushStep = keyof typeof FLUSH_STEPS;

function dieAfter(step: FlushStep) {
  const [{ prototype }, method] = FLUSH_STEPS[step];
  const original = prototype[method];
  prototype[method] = async function (...args) {
    const result = await original.apply(this, args);
    if (result === false || result?.[0] === 'idle') return result;
    process.kill(process.pid, 'SIGKILL');
  };
}

/** Calls `call` for `from` to `to`, with many in flight. */
async function inParallel(from: number, to: number, call: (at: number) => Promise<unknown>) {
  let next = from;
  const caller = async () => {
    while (next < to) await call(next++);
  };
  await Promise.all(Array.from({ length: 256 }, caller));
}

void serveCommands((app, { flushEvery = '1h' }) => {
  const views = app.get(RedisCounters).define('views', { flushEvery });
  return {
    /** Half go to one hot id, and half to a thousand others. */
    increment: (count: number) =>
      inParallel(0, count, (at) => views.increment(at % 2 ? 'hot' : (at / 2) % 1000)),
    incrementEachOnce: (from: number, to: number) =>
      inParallel(from, to, (id) =>
        views.increment(id).catch((error) => isOutage(error) || Promise.reject(error)),
      ),
    async flushAndDie(step: FlushStep) {
      dieAfter(step);
      // Its own increments make sure that there is something to flush.
      for (;;) await views.increment('noise').then(() => views.flush());
    },
    consume: (eventIds: number[]) =>
      inParallel(0, eventIds.length, async (at) => {
        await views.record({ id: eventIds[at]! % 100, eventId: eventIds[at]! });
        void report(eventIds[at]);
      }),
  };
});
