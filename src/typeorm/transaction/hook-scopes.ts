import { hookFailed } from '../../core/events.js';
import type { TransactionOutcome } from '../../core/transaction.js';

export type Task = () => unknown;

interface Completion {
  readonly hook: (outcome: TransactionOutcome) => unknown;
  readonly first?: boolean;
  undone: boolean;
}

/** Runs hooks in order. One that throws is reported and stops nothing. */
export async function runHooks(hooks: Task[]): Promise<void> {
  for (const hook of hooks) {
    try {
      await hook();
    } catch (error) {
      hookFailed({ error });
    }
  }
}

/** The hooks of one transaction, and which savepoint each belongs to. */
export class HookScopes {
  readonly steps: Task[] = [];
  readonly undos: Task[] = [];
  private readonly completions: Completion[] = [];

  // A savepoint owns the hooks that were added after it.
  private readonly savepoints: { name: string; steps: number; undos: number; completions: number }[] = [];

  get isEmpty(): boolean {
    return this.steps.length + this.undos.length + this.completions.length === 0;
  }

  onCompletion(hook: Completion['hook'], first = false): void {
    this.completions.push({ hook, first, undone: false });
  }

  begin(name: string): void {
    const { steps, undos, completions } = this;
    this.savepoints.push({ name, steps: steps.length, undos: undos.length, completions: completions.length });
  }

  /** The savepoint's hooks pass to the scope around it. */
  release(name: string): void {
    const depth = this.depthOf(name);
    if (depth >= 0) this.savepoints.length = depth;
  }

  /** Returns the hooks to run now. As in SQL, the savepoint itself stays open. */
  rollBackTo(name: string): Task[] {
    const depth = this.depthOf(name);
    const savepoint = this.savepoints[depth];
    if (!savepoint) return [];
    this.savepoints.length = depth + 1;
    this.steps.length = savepoint.steps;
    for (const completion of this.completions.slice(savepoint.completions)) completion.undone = true;
    return this.undos.splice(savepoint.undos);
  }

  /** Returns the hooks to run now that the transaction has ended. */
  complete(outcome: TransactionOutcome): Task[] {
    const { completions } = this;
    const ordered = [
      ...completions.filter(({ first }) => first),
      ...completions.filter(({ first }) => !first),
    ];
    return ordered.map(
      ({ hook, undone }) =>
        () =>
          hook(undone ? 'rolledBack' : outcome),
    );
  }

  private depthOf(name: string): number {
    return this.savepoints.findLastIndex((savepoint) => savepoint.name === name);
  }
}
