import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Background } from '../background.js';
import type { Issuer } from './issuer.js';
import { firstId, IDS_PER_MS } from './snowflake-layout.js';
import type { SnowflakeDefinition, WorkerLease } from './worker-lease.js';

const RENEWALS_PER_LEASE = 4;

/** Issues ids from the time, a leased worker id and a count within the millisecond. */
export class SnowflakeIssuer implements Issuer {
  private time = 0;
  private first = 0n;
  private used = 0;
  private renewAt = 0;
  private turn?: Promise<void>;

  constructor(
    private readonly definition: SnowflakeDefinition,
    private readonly lease: WorkerLease,
    private readonly background: Background,
  ) {}

  takeOne(): string | undefined {
    const now = this.lease.now();
    if (now > this.lease.until || this.lease.until === 0) return undefined;
    if (now !== this.time) this.begin(now);
    return this.used < IDS_PER_MS ? String(this.first + BigInt(this.used++)) : undefined;
  }

  async take(count: number): Promise<string[]> {
    const ids: string[] = [];
    while (ids.length < count) {
      const id = this.takeOne();
      if (id !== undefined) ids.push(id);
      else if (this.lease.until === 0 || this.lease.now() > this.lease.until) await this.lease.renew();
      else await (this.turn ??= this.nextMillisecond());
    }
    return ids;
  }

  release(): Promise<void> {
    return this.lease.release();
  }

  private begin(now: number): void {
    const { epoch, leaseMs } = this.definition;
    this.time = now;
    this.first = firstId(now - epoch, this.lease.worker);
    this.used = 0;
    if (this.lease.until - now < leaseMs / 2 && now >= this.renewAt) {
      // A store that is down is not asked again every millisecond.
      this.renewAt = now + leaseMs / 2 / RENEWALS_PER_LEASE;
      this.background.run(this.lease.renew());
    }
  }

  // A timer would oversleep, and waste most of the next millisecond.
  private async nextMillisecond(): Promise<void> {
    const full = this.time;
    do await nextTurn();
    while (this.lease.now() === full);
    this.turn = undefined;
  }
}
