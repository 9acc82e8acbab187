import type { Tx } from '../../core/transaction.js';

/** One mode's way of getting numbers. Its arguments have been checked. */
export interface Issuer {
  take(count: number, scope: string | undefined, tx: Tx | undefined): Promise<string[]>;
  /** A quicker way to one number, or undefined when only `take` will do. */
  takeOne?(scope: string | undefined): string | Promise<string> | undefined;
  /** Gives back what the process holds. */
  release?(): Promise<void>;
}
