import type { Duration } from '../core/duration.js';
import type { Id } from '../core/id.js';
import type { Tx } from '../core/transaction.js';

/** One key, or several that are taken together. Their order does not matter. */
export type LockKeys = Id | readonly Id[];

/** How a lock is waited for and held. */
export interface LockTerms {
  /** How long to wait for the lock. Default `'10s'`; `tryAcquire` and `@WithLock` default to no wait. */
  wait?: Duration;
  /** How long the lock outlives a holder that has died. Default `'30s'`. */
  lease?: Duration;
  /** With `false` the lease is not renewed, so the lock is lost when it ends. Default `true`. */
  watchdog?: boolean;
  /** A read hold: many may hold together, but none beside an exclusive holder. */
  shared?: boolean;
  /** A semaphore: this many may hold together. Default 1. */
  permits?: number;
  /** How many Redis replicas must have the lock before it counts as taken. Default 0. */
  replicas?: number;
  /** Publishes `lock-held-long` when the lock has been held for this long. Default `'5m'`. */
  warnAfter?: Duration;
}

/** Options of `withLock`, `acquire` and `tryAcquire`. */
export interface LockOptions extends LockTerms {
  /** Ends the wait, which then rejects with the signal's reason. It has no effect on a lock once taken. */
  signal?: AbortSignal;
  /** Holds the lock until this transaction ends, and backs it with the database's own lock. */
  tx?: Tx;
  /** Re-enters what this handle holds, in place of what the call chain holds. */
  owner?: Lock;
}

/** A lock that was taken. */
export interface Lock extends AsyncDisposable {
  /** The fencing token: larger than that of every earlier holder. With several keys, that of the first. */
  readonly token: number;
  /** Aborts with a `LockLostError` when the lock is lost, and by the end of its lease at the latest. */
  readonly signal: AbortSignal;
  /** The fencing token of one of the lock's keys. */
  tokenOf(key: Id): number;
  /**
   * Gives the lock up, and rejects with `LOCK_LOST` if it was lost before. It does nothing the second time,
   * nor for a lock that a transaction will release.
   */
  release(): Promise<void>;
  /**
   * Leaves the release to the end of a transaction, and backs the lock with the database's own. The
   * transaction's next statement waits for that, and fails if it cannot be had. Call it before the
   * first statement: at REPEATABLE READ, a later call fails the transaction with `SNAPSHOT_FIXED`.
   */
  releaseAfter(tx: Tx): void;
}

/** One holder of a key. */
export interface LockHolder {
  /** `<host name>:<process id>`. */
  process: string;
  mode: 'exclusive' | 'shared' | 'semaphore';
  token: number;
  /** By Redis's clock, as is `expiresAt`. */
  since: Date;
  /** When the lease ends unless it is renewed. */
  expiresAt: Date;
}

/** What `inspect` finds. */
export interface LockStatus {
  /** Oldest first. Empty when the key is free. */
  holders: LockHolder[];
  /** The length of the queue. */
  waiting: number;
}
