import type { EntityManager, QueryRunner } from 'typeorm';
import type { TransactionOutcome } from '../../core/transaction.js';
import { runHooks, type HookScopes } from './hook-scopes.js';
import { findTransaction, requireTransaction } from './track.js';

/** The hooks of each manager that `fakeTransactionRunner` has lent. */
export const fakeTransactions = new WeakMap<object, HookScopes>();

/** Options of {@link afterCommit}. */
export interface AfterCommitOptions {
  /** With no open transaction, start the hook at once instead of throwing `NOT_IN_TRANSACTION`. */
  orNow?: boolean;
}

/**
 * Runs `hook` once the outermost transaction has ended, with how it ended. Hooks run in order, before the
 * transaction's own promise settles. A hook's error is logged and changes nothing else.
 */
export function afterCompletion(
  tx: EntityManager | QueryRunner,
  hook: (outcome: TransactionOutcome) => unknown,
): void {
  (fakeTransactions.get(tx) ?? requireTransaction(tx).hooks).onCompletion(hook);
}

/** Runs `hook` if the work done so far is committed. It does not run when the outcome is unknown. */
export function afterCommit(
  tx: EntityManager | QueryRunner,
  hook: () => unknown,
  options: AfterCommitOptions = {},
): void {
  if (options.orNow && !fakeTransactions.has(tx) && !findTransaction(tx)) void runHooks([hook]);
  else afterCompletion(tx, (outcome) => outcome === 'committed' && hook());
}

/** Runs `hook` if the work done so far is rolled back. It does not run when the outcome is unknown. */
export function afterRollback(tx: EntityManager | QueryRunner, hook: () => unknown): void {
  afterCompletion(tx, (outcome) => outcome === 'rolledBack' && hook());
}
