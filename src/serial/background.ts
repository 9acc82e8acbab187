import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';

const DRAIN_LIMIT_MS = 5000;

/** Counts a serial's work in flight, so that shutdown can wait for it. */
export class Background {
  private pending = 0;

  constructor(private readonly subject: string) {}

  track<Result>(work: Promise<Result>): Promise<Result> {
    this.pending++;
    return work.finally(() => this.pending--);
  }

  /** For a fetch that no caller waits for. If it fails, the caller who runs out fetches again. */
  run(fetch: Promise<unknown>): void {
    void this.track(fetch).catch((error: unknown) => {
      if (!isOutage(error)) backgroundFailed({ task: `Fetching ahead for ${this.subject}`, error });
    });
  }

  /** Does not wait for ever for an app that keeps calling. */
  async drain(): Promise<void> {
    const until = performance.now() + DRAIN_LIMIT_MS;
    while (this.pending > 0 && performance.now() < until) await sleep(2);
  }
}
