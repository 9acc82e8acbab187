import type { Lifecycle } from '../core/lifecycle.js';
import { repeat } from '../core/repeat.js';
import type { RedisLayer } from '../redis/redis-layer.js';

const REMEMBER_MS = 300_000;
const CHECK_EVERY_MS = 1000;

/**
 * Notices that this process's invalidations went to a master that has since been replaced. Processes switch
 * masters at different moments, so another may already have stored the old value on the new one.
 */
export class RecentWrites {
  private readonly byLane = new Map<number, { readonly history: string; readonly at: number }>();

  constructor(
    redis: RedisLayer,
    lifecycle: Lifecycle,
    private readonly historyOf: (lane: number) => Promise<string>,
    private readonly onLost: (lane: number) => void,
  ) {
    // An idle Cluster client has no reconnect to go by, and a check that meets an outage needs another.
    repeat(lifecycle, 'Checking for lost invalidations', CHECK_EVERY_MS, () => this.checkAll());
    redis.onConnect(() => void this.checkAll().catch(() => undefined));
  }

  /** A server with this history has acknowledged an invalidation. */
  note(lane: number, history: string): void {
    this.compare(lane, history);
    this.byLane.set(lane, { history, at: performance.now() });
  }

  private compare(lane: number, history: string): void {
    const write = this.byLane.get(lane);
    if (!write || write.history === history) return;
    this.byLane.delete(lane);
    this.onLost(lane);
  }

  private async checkAll(): Promise<void> {
    await Promise.all(
      [...this.byLane].map(async ([lane, write]) => {
        this.compare(lane, await this.historyOf(lane));
        const isSettled = this.byLane.get(lane) === write && performance.now() > write.at + REMEMBER_MS;
        if (isSettled) this.byLane.delete(lane);
      }),
    );
  }
}
