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
  private readonly patienceMs: number;

  constructor(
    private readonly most: number,
    timeoutMs: number,
  ) {
    this.patienceMs = PATIENCE_IN_TIMEOUTS * timeoutMs;
  }

  /** Returns nothing when a turn is free, so that the batch leaves without a pause. */
  take(): Promise<void> | undefined {
    if (this.taken < this.most) return void this.taken++;
    const until = performance.now() + this.patienceMs;
    return new Promise((resolve, reject) => this.waiting.push({ until, resolve, reject }));
  }

  pass(): void {
    while (this.waiting[0] && this.waiting[0].until < performance.now()) {
      this.waiting.shift()!.reject(new RedisUnavailableError('it answers more slowly than calls arrive'));
    }
    const next = this.waiting.shift();
    if (next) next.resolve();
    else this.taken--;
  }
}
