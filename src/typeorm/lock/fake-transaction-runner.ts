import type { EntityManager } from 'typeorm';
import type { TransactionOutcome } from '../../core/transaction.js';
import { freeLock } from '../../testing/free-locks.js';
import { HookScopes, runHooks } from '../transaction/hook-scopes.js';
import { fakeTransactions } from '../transaction/hooks.js';
import { runArguments, type RunOptions, type Work } from './run-arguments.js';
import type { TransactionRunner } from './transaction-runner.js';

/**
 * A `TransactionRunner` for unit tests, with no Redis and no SQL. Its `run` calls the work with `manager` and a
 * free lock, and then the hooks: as committed if the work returned, and as rolled back if it threw.
 *
 * @example `{ provide: TransactionRunner, useValue: fakeTransactionRunner({ save: jest.fn() }) }`
 */
export function fakeTransactionRunner(manager: object = {}): TransactionRunner {
  async function run(
    first: RunOptions | Work<unknown, never>,
    second?: Work<unknown, never>,
  ): Promise<unknown> {
    const [{ lock }, work] = runArguments(first, second);
    // Equal to the manager but not the same, so that concurrent runs keep their hooks apart.
    const tx = new Proxy(manager, {}) as EntityManager;
    const hooks = new HookScopes();
    fakeTransactions.set(tx, hooks);
    let outcome: TransactionOutcome = 'rolledBack';
    try {
      const result = await work(tx, lock === undefined ? undefined : freeLock());
      outcome = 'committed';
      return result;
    } finally {
      fakeTransactions.delete(tx);
      await runHooks(hooks.complete(outcome));
    }
  }
  return { run } as unknown as TransactionRunner;
}
