import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';

const DRAIN_LIMIT_MS = 5000;

/** Counts a serial's work in flight, so that shutdown can wait for it. */
export class Background {
  /** Calls and fetches that have not settled. */
  pending = 0;

  constructor(private readonly subject: string) {}

  /** For a fetch that no caller waits for. If it fails, the caller who runs out fetches again. */
  run(fetch: Promise<unknown>): void {
    this.pending++;
    void fetch
      .catch((error: unknown) => {
        if (!isOutage(error)) backgroundFailed({ task: `Fetching ahead for ${this.subject}`, error });
      })
      .finally(() => this.pending--);
  }

  /** Does not wait for ever for an app that keeps calling. */
  async drain(): Promise<void> {
    const until = performance.now() + DRAIN_LIMIT_MS;
    while (this.pending > 0 && performance.now() < until) await sleep(2);
  }
}
