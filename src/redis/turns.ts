import { RedisUnavailableError } from '../core/errors.js';

// Far above what a burst needs. It bounds the queue when Redis answers, but more slowly than calls arrive.
const PATIENCE_IN_TIMEOUTS = 30;

interface Waiter {
  readonly until: number;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

/** Lets so many batches be in flight, and the rest wait in order. */
export class Turns {
  taken = 0;
  private readonly waiting: Waiter[] = [];
  /** A clock that runs only as far as batches could have been answered. */
  private servedMs = 0;
  private passedAt = 0;

  constructor(
    private readonly most: number,
    private readonly timeoutMs: number,
  ) {}

  /** Returns nothing when a turn is free, so that the batch leaves without a pause. */
  take(): Promise<void> | undefined {
    if (this.taken < this.most) {
      this.taken++;
      return undefined;
    }
    const until = this.servedMs + PATIENCE_IN_TIMEOUTS * this.timeoutMs;
    return new Promise((resolve, reject) => this.waiting.push({ until, resolve, reject }));
  }

  pass(): void {
    if (this.waiting.length > 0) this.refuseOverdue();
    const next = this.waiting.shift();
    if (next) next.resolve();
    else this.taken--;
  }

  private refuseOverdue(): void {
    const now = performance.now();
    // A turn ends within one time-out, so any more time than that went to a blocked event loop.
    this.servedMs += Math.min(now - this.passedAt, this.timeoutMs);
    this.passedAt = now;
    while (this.waiting[0] && this.waiting[0].until < this.servedMs) {
      this.waiting.shift()!.reject(new RedisUnavailableError('it answers more slowly than calls arrive'));
    }
  }
}
