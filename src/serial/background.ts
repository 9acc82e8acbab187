import { drain } from '../core/drain.js';
import { isOutage } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';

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

  async drain(): Promise<void> {
    await drain(() => this.pending > 0);
  }
}
