import type { Tx } from '../../core/transaction.js';

/** One mode's way of getting numbers. Its arguments have been checked. */
export interface Issuer {
  take(count: number, scope: string | undefined, tx: Tx | undefined): Promise<string[]>;
  /** One number, if the process has it at hand. */
  takeNow?(scope: string | undefined): string | undefined;
  /** Gives back what the process holds. */
  release?(): Promise<void>;
}
