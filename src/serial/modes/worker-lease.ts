import { randomInt, randomUUID } from 'node:crypto';
import { SerialConflictError, SerialExhaustedError, SerialWorkersBusyError } from '../serial.errors.js';
import { workerLeased } from '../serial.events.js';
import { decideOn, type SerialKey, type SerialStore } from '../serial.store.js';
import { claimShape } from '../shapes.js';
import { firstId, LIFETIME_MS, WORKERS } from './snowflake-layout.js';

export interface SnowflakeDefinition {
  readonly name: string;
  readonly subject: string;
  readonly store: SerialStore;
  readonly epoch: number;
  readonly leaseMs: number;
}

/**
 * A worker id, and the stretch of time in which only this process may use it. The store has a row for each id,
 * and a stretch starts after the one before it ends, so no clock can make two overlap.
 */
export class WorkerLease {
  worker = randomInt(WORKERS);
  /** The last millisecond of the stretch. */
  until = 0;

  private owner = randomUUID();
  private offset = -Infinity;
  private claimedLength = 0;
  private renewing?: Promise<void>;

  constructor(private readonly definition: SnowflakeDefinition) {}

  /** The store's clock, carried on by the monotonic one. It never goes back. */
  now(): number {
    return Math.floor(this.offset + performance.now());
  }

  renew(): Promise<void> {
    return (this.renewing ??= this.lease().finally(() => (this.renewing = undefined)));
  }

  /** Ends the stretch now, which frees the id. */
  async release(): Promise<void> {
    await this.renewing?.catch(() => undefined);
    const last = this.now();
    if (last >= this.until) return;
    const { owner } = this;
    this.until = 0;
    // A late call leases as somebody else, so this update cannot cut its stretch short.
    this.owner = randomUUID();
    await this.definition.store.update(this.keyOf(this.worker), (row) =>
      row.owner === owner ? { ...row, last } : row,
    );
  }

  /** Refuses an epoch that differs from the one in use: a later one would go over the same ids again. */
  async claimEpoch(): Promise<void> {
    const { name, subject, store, epoch } = this.definition;
    const wanted = new Date(epoch).toISOString();
    const earlier = await store.claim({ name, id: 'epoch' }, wanted);
    if (earlier === wanted) return;
    throw new SerialConflictError(
      `${subject}: its ids count from ${earlier}, so epoch cannot become ${wanted}.`,
    );
  }

  private async lease(): Promise<void> {
    const { name, subject, store, leaseMs } = this.definition;
    if (this.claimedLength === 0) await this.claimEpoch();
    const storeTime = await store.now();
    this.offset = Math.max(this.offset, storeTime - performance.now());

    for (let tried = 0; tried < WORKERS; tried++) {
      const worker = (this.worker + tried) % WORKERS;
      const until = await decideOn(store, this.keyOf(worker), (row) => {
        const now = this.now();
        const isOurs = row.owner === this.owner;
        if (!isOurs && row.last >= now) return [row, 0];
        const last = Math.max(row.last, now + leaseMs);
        return [{ owner: this.owner, first: isOurs ? row.first : now, last }, last];
      });
      if (until === 0) continue;
      await this.checkIds(until);
      if (worker !== this.worker || this.until === 0) workerLeased({ name, worker });
      this.worker = worker;
      this.until = until;
      return;
    }
    throw new SerialWorkersBusyError(subject);
  }

  private async checkIds(until: number): Promise<void> {
    const { name, subject, store, epoch } = this.definition;
    if (this.now() < epoch || until - epoch >= LIFETIME_MS) {
      throw new SerialExhaustedError(
        `${subject}: the store's clock is outside the 69 years that follow epoch.`,
      );
    }
    const [shortest, longest] = [firstId(this.now() - epoch, 0), firstId(until + 1 - epoch, 0)];
    const from = Math.max(String(shortest).length, this.claimedLength + 1);
    for (let length = from; length <= String(longest).length; length++) {
      await claimShape(store, { name, id: '0'.repeat(length) }, 'snowflake ids');
      this.claimedLength = length;
    }
  }

  private keyOf(worker: number): SerialKey {
    return { name: this.definition.name, id: `{worker:${worker}}` };
  }
}
