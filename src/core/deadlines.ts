import { Roster, type Member } from './roster.js';

const TICKS = 10;

export interface Deadline extends Member {
  ticksLeft: number;
  expire: () => void;
}

/**
 * Times all exchanges with one timer. It counts ticks rather than reading a clock, so a blocked event loop
 * costs one tick, and the replies that arrived meanwhile are not taken for an outage.
 */
export class Deadlines {
  private readonly running = new Roster<Deadline>();
  private ticker?: NodeJS.Timeout;

  constructor(readonly timeoutMs: number) {}

  start(expire: () => void): Deadline {
    const deadline = { slot: -1, ticksLeft: TICKS, expire };
    this.running.add(deadline);
    this.ticker ??= setInterval(() => this.tick(), this.timeoutMs / TICKS).unref();
    return deadline;
  }

  cancel(deadline: Deadline): void {
    this.running.delete(deadline);
  }

  /** Settles as `work` does, or calls `onLate` and rejects when the time is up. */
  limit<Value>(work: Promise<Value>, onLate?: () => void): Promise<Value> {
    return new Promise((resolve, reject) => {
      const deadline = this.start(() => {
        reject(new Error('no answer in time'));
        onLate?.();
      });
      void work.then(resolve, reject).finally(() => this.cancel(deadline));
    });
  }

  private tick(): void {
    if (this.running.size === 0) {
      clearInterval(this.ticker);
      this.ticker = undefined;
    }
    for (const deadline of this.running.list()) {
      if (deadline.slot < 0 || --deadline.ticksLeft > 0) continue;
      this.running.delete(deadline);
      deadline.expire();
    }
  }
}
