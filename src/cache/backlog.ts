import { setTimeout as sleep } from 'node:timers/promises';
import { backgroundFailed } from '../core/events.js';
import { isOutage } from '../core/errors.js';
import type { Lifecycle } from '../core/lifecycle.js';
import { outsideCaller } from '../core/outside-caller.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { Subject } from './cache-keys.js';
import { invalidationDeferred } from './cache.events.js';

// Past this, one clear of the lane stands for them all.
const MAX_IN_LANE = 1000;
const RETRY_PAUSE_MS = 100;

interface Debt {
  subjects: Set<string>;
}

/** The invalidations that an outage refused. They are retried until Redis takes them. */
export class Backlog {
  private readonly debts = new Map<number, Debt>();
  private retrying = false;

  constructor(
    private readonly name: string,
    private readonly redis: RedisLayer,
    private readonly lifecycle: Lifecycle,
    private readonly send: (lane: number, subject: string) => Promise<unknown>,
  ) {
    lifecycle.onShutdown('release', async () => {
      await this.retry();
      if (this.debts.size > 0)
        throw new Error(`cache '${name}' stopped with invalidations that Redis never got`);
    });
  }

  /** Whether the lane's entries in Redis are not to be trusted. A tag's debt is in one lane for its whole home. */
  owes(lane: number): boolean {
    const { debts, redis } = this;
    return debts.size > 0 && [...debts.keys()].some((owed) => redis.homeOf(owed) === redis.homeOf(lane));
  }

  add(lane: number, subject: string, failure: Error): void {
    const debt = this.debts.get(lane) ?? { subjects: new Set() };
    this.debts.set(lane, debt);
    if (debt.subjects.size >= MAX_IN_LANE) debt.subjects = new Set([Subject.ALL]);
    if (!debt.subjects.has(Subject.ALL)) debt.subjects.add(subject);
    if (this.retrying) return;
    this.retrying = true;
    invalidationDeferred({ cache: this.name, error: failure });
    void outsideCaller(() => this.keepRetrying());
  }

  private async keepRetrying(): Promise<void> {
    for (let pause = 0; this.debts.size > 0 && !this.lifecycle.stopping.aborted; pause = RETRY_PAUSE_MS) {
      await sleep(pause, undefined, { ref: false });
      await this.retry();
    }
    this.retrying = false;
  }

  private async retry(): Promise<void> {
    await Promise.all([...this.debts].map(([lane, debt]) => this.repay(lane, debt)));
  }

  private async repay(lane: number, debt: Debt): Promise<void> {
    // Taken out first: a subject that fails again meanwhile is a new debt, which this attempt may not cover.
    const subjects = [...debt.subjects];
    debt.subjects = new Set();
    try {
      // One goes ahead, so that an outage costs one call for each attempt.
      for (const subject of subjects.slice(0, 1)) await this.send(lane, subject);
      await Promise.all(subjects.slice(1).map((subject) => this.send(lane, subject)));
    } catch (error) {
      if (!isOutage(error)) backgroundFailed({ task: `Invalidating cache '${this.name}'`, error });
      else for (const subject of subjects) this.add(lane, subject, error);
    }
    if (debt.subjects.size === 0) this.debts.delete(lane);
  }
}
