import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { outsideCaller } from '../../core/outside-caller.js';

const MAX_GROUP = 500;

interface Waiter<Call, Result> {
  readonly call: Call;
  readonly resolve: (result: Result | Promise<Result>) => void;
  readonly reject: (error: unknown) => void;
}

/** Runs one piece of work at a time, for all the calls that came while the last one ran. */
export class Coalescer<Call, Result> {
  private readonly waiting: Waiter<Call, Result>[] = [];
  private running?: Promise<void>;
  private restUntil = 0;

  /** `work` gives a result for each call, in order. It always starts after the calls that it serves. */
  constructor(private readonly work: (calls: Call[]) => Promise<(Result | Promise<Result>)[]>) {}

  run(call: Call): Promise<Result> {
    this.running ??= outsideCaller(() => this.drain());
    return new Promise((resolve, reject) => this.waiting.push({ call, resolve, reject }));
  }

  /** Holds back the next piece of work, unless it is full, so that more calls share it. */
  rest(millis: number): void {
    this.restUntil = performance.now() + millis;
  }

  private async drain(): Promise<void> {
    do {
      const restMs = this.waiting.length < MAX_GROUP ? this.restUntil - performance.now() : 0;
      await (restMs > 0 ? sleep(restMs) : nextTurn());
      const group = this.waiting.splice(0, MAX_GROUP);
      try {
        const results = await this.work(group.map(({ call }) => call));
        group.forEach(({ resolve }, at) => resolve(results[at]!));
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
    } while (this.waiting.length > 0);
    this.running = undefined;
  }
}
