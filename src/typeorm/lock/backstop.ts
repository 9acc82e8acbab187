import { UsageError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { DatabaseLockRequest } from '../../core/transaction.js';
import { LockLostError } from '../../lock/index.js';
import { requireDialect, type Dialect } from '../sql/dialect.js';
import type { TrackedTransaction } from '../transaction/tracked-transaction.js';
import { countSteps, mysqlLock, postgresLock, type AdvisoryLock } from './advisory.js';

const LONGEST_PAUSE_MS = 50;

/** A lock was asked for in a transaction that can no longer see what the last holder wrote. */
export class SnapshotFixedError extends UsageError<'SNAPSHOT_FIXED'> {
  constructor(key: string) {
    super(
      'SNAPSHOT_FIXED',
      `The lock ${quote(key)} comes too late: this transaction has run a statement, so it reads from a ` +
        'snapshot that may predate the last holder. Tie the lock to it first, with transactions.run({ lock }) or ' +
        "as the transaction's first step, or use READ COMMITTED.",
    );
  }
}

/**
 * The database's own locks of one transaction. Redis has already picked the holder, so they are normally
 * free. When not, they are polled: a statement that blocked could not be aborted, nor time out harmlessly.
 */
export class Backstop {
  private readonly dialect: Dialect;
  private readonly held = new Map<string, AdvisoryLock>();
  private isolation?: string;

  constructor(private readonly transaction: TrackedTransaction) {
    this.dialect = requireDialect(transaction.dataSource);
  }

  async take(request: DatabaseLockRequest): Promise<boolean> {
    const wanted = request.locks.filter(({ key }) => !this.held.has(key));
    if (wanted.length === 0) return true;
    // Having held Redis's lock all along is no excuse: a holder that Redis forgot may have committed since.
    const { hasRun } = this.transaction.history;
    if (hasRun && (await this.keepsSnapshot())) throw new SnapshotFixedError(wanted[0]!.key);

    const locks = wanted.map(({ key, shared }) => this.lockOf(key, shared));
    let taken = false;
    try {
      taken = await this.poll(locks, request);
    } finally {
      if (!taken) await this.giveBack(locks);
    }
    if (!taken) return false;
    wanted.forEach(({ key }, at) => this.held.set(key, locks[at]!));

    if (this.dialect === 'postgres') {
      this.outliveSavepoints(locks, wanted[0]!.key);
      if (!hasRun && (await this.keepsSnapshot())) await this.restart();
    }
    if (hasRun) await request.verify?.();
    return true;
  }

  /** Call it when the transaction has ended, before its connection is used again. It never rejects. */
  release(): Promise<void> {
    return this.giveBack([...this.held.values()]);
  }

  private lockOf(key: string, shared: boolean): AdvisoryLock {
    if (this.dialect === 'postgres') return postgresLock(key, shared);
    return mysqlLock(key, shared, this.transaction.dataSource.driver.database ?? '');
  }

  private async poll(locks: AdvisoryLock[], request: DatabaseLockRequest): Promise<boolean> {
    const steps = locks.flatMap((lock) => lock.steps);
    for (let pauseMs = 1; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      this.transaction.requireOpen();
      steps.splice(0, await this.attempt(steps));
      if (steps.length === 0) return true;
      if (!(await request.pause(pauseMs))) return false;
    }
  }

  private async attempt(steps: string[]): Promise<number> {
    const level = this.dialect === 'postgres' ? ", current_setting('transaction_isolation') AS level" : '';
    const [row] = await this.rows<{ done: unknown; level?: string }>(
      `SELECT ${countSteps(steps)} AS done${level}`,
    );
    this.isolation ??= row!.level;
    return Number(row!.done);
  }

  /** Whether all reads come from one snapshot. At SERIALIZABLE, MySQL locks the latest rows instead. */
  private async keepsSnapshot(): Promise<boolean> {
    this.isolation ??= this.transaction.history.isolation ?? (await this.askIsolation());
    return (this.dialect === 'postgres' ? /repeatable|serializable/i : /repeatable/i).test(this.isolation);
  }

  private async askIsolation(): Promise<string> {
    const [row] = await this.rows<{ Value: string }>(
      this.dialect === 'postgres'
        ? `SELECT current_setting('transaction_isolation') AS "Value"`
        : "SHOW VARIABLES WHERE Variable_name IN ('transaction_isolation', 'tx_isolation')",
    );
    return row!.Value;
  }

  /**
   * PostgreSQL took the snapshot when the locking statement began, which may be before the last holder's
   * COMMIT. Nothing else has run, so the transaction starts over while the session keeps the locks. It is one
   * message, so that no pooler can take the connection away in between.
   */
  private async restart(): Promise<void> {
    const locks = [...this.held.values()];
    const statements = [
      `SELECT ${locks.map(({ pin }) => pin!).join(', ')}`,
      'ROLLBACK AND CHAIN',
      ...this.transaction.history.characteristics,
      `SELECT ${locks.map(({ steps, unpin }) => `${steps[0]!}, ${unpin}`).join(', ')}`,
      ...this.transaction.history.preamble,
    ];
    try {
      await this.transaction.session.unnoted(statements.join('\n;'));
    } catch (error) {
      await this.transaction.session.discard();
      throw error;
    }
  }

  /** PostgreSQL frees the locks that were taken in a savepoint when it rolls back. */
  private outliveSavepoints(locks: AdvisoryLock[], key: string): void {
    this.transaction.afterSavepointRollback(() =>
      this.transaction.interpose(async () => {
        const steps = locks.flatMap((lock) => lock.steps);
        if ((await this.attempt(steps)) < steps.length) {
          throw new LockLostError(key, 'another transaction took it when a savepoint rolled back');
        }
        this.outliveSavepoints(locks, key);
      }, true),
    );
  }

  /** MySQL's locks belong to the session, and must not reach the pool with it. */
  private async giveBack(locks: AdvisoryLock[]): Promise<void> {
    if (this.dialect === 'postgres' || locks.length === 0) return;
    const { session } = this.transaction;
    await session.unnoted(`DO ${locks.map(({ unpin }) => unpin).join(', ')}`).catch(() => session.discard());
  }

  private rows<Row>(statement: string): Promise<Row[]> {
    return this.transaction.session.unnoted(statement) as Promise<Row[]>;
  }
}
