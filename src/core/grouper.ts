import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from './errors.js';
import { outsideCaller } from './outside-caller.js';

interface Waiter<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

/** A caught value as a failure among a group's results, where anything but an `Error` would pass for success. */
export function asError(caught: unknown): Error {
  return caught instanceof Error ? caught : new Error(messageOf(caught), { cause: caught });
}

/**
 * Lets concurrent calls share one piece of slow work, such as a SQL commit. One group runs at a time, and
 * calls that arrive meanwhile form the next, so a call's work always starts after the call was made.
 */
export class Grouper<Item, Result> {
  private readonly waiting: Waiter<Item, Result>[] = [];
  private running?: Promise<void>;

  /** `work` gives each item's result, in order. An `Error` among them rejects that call alone. */
  constructor(
    private readonly maxSize: number,
    private readonly work: (items: Item[]) => Promise<readonly (Result | Error)[]>,
  ) {}

  run(item: Item): Promise<Result> {
    this.running ??= outsideCaller(() => this.runGroups());
    return new Promise((resolve, reject) => this.waiting.push({ item, resolve, reject }));
  }

  /** Resolves when no call is waiting or in progress. */
  async idle(): Promise<void> {
    await this.running;
  }

  private async runGroups(): Promise<void> {
    do {
      // The callers that the last group answered get the time to join this one.
      await nextTurn();
      await this.runGroup(this.waiting.splice(0, this.maxSize));
    } while (this.waiting.length > 0);
    this.running = undefined;
  }

  private async runGroup(group: Waiter<Item, Result>[]): Promise<void> {
    try {
      const results = await this.work(group.map(({ item }) => item));
      group.forEach(({ resolve, reject }, at) => {
        const result = results[at];
        if (result instanceof Error) reject(result);
        else resolve(result as Result);
      });
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }
}
