import { drain, DRAIN_LIMIT_MS } from './drain.js';
import { isOutage } from './errors.js';
import { backgroundFailed } from './events.js';
import type { Lifecycle } from './lifecycle.js';
import { outsideCaller } from './outside-caller.js';

/**
 * Runs background work from start-up to shutdown, pausing `everyMs` before each run. Runs never overlap, the pause does
 * not keep the process alive, and shutdown waits a while for a run in progress.
 */
export function repeat(lifecycle: Lifecycle, task: string, everyMs: number, work: () => unknown): void {
  let running = false;
  void outsideCaller(async () => {
    await lifecycle.started;
    let failing = false;
    while (await lifecycle.pause(everyMs)) {
      running = true;
      try {
        await work();
        failing = false;
      } catch (error) {
        // One line for a streak of failures; the Redis layer reports its own outages.
        if (!failing && !isOutage(error)) backgroundFailed({ task, error });
        failing = true;
      }
      running = false;
    }
  });
  lifecycle.onShutdown('drain', async () => {
    if (await drain(() => running)) return;
    backgroundFailed({
      task,
      error: new Error(`shutdown stopped waiting for it after ${DRAIN_LIMIT_MS} ms`),
    });
  });
}
