import type { Transaction, TransactionOutcome } from '../../core/transaction.js';
import { HookScopes, runHooks, type Task } from '../transaction/hook-scopes.js';

/** A write outside the app's transactions commits by itself, so it gets the same steps before and after. */
export class Autocommit implements Transaction {
  private readonly hooks = new HookScopes();

  beforeCommit(step: Task): void {
    this.hooks.steps.push(step);
  }

  afterCompletion(hook: (outcome: TransactionOutcome) => unknown): void {
    this.hooks.onCompletion(hook);
  }

  afterSavepointRollback(): void {
    // One statement has no savepoints.
  }

  async run<Result>(send: () => Promise<Result>, wasRefused: (error: unknown) => boolean): Promise<Result> {
    let outcome: TransactionOutcome = 'rolledBack';
    try {
      for (const step of this.hooks.steps) await step();
      const result = await send().catch((error: unknown) => {
        if (!wasRefused(error)) outcome = 'unknown';
        throw error;
      });
      outcome = 'committed';
      return result;
    } finally {
      await runHooks(this.hooks.complete(outcome));
    }
  }
}
