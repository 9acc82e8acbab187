import type { Tx } from '../core/transaction.js';

/** The injection token of the {@link SerialStore} that serials use unless they are given their own. */
export const SERIAL_STORE = Symbol.for('nestjs-redis-toolkit:serial-store');

/** Names a row or a claim. Both texts must be compared byte for byte. */
export interface SerialKey {
  /** The serial's name, up to 256 bytes. */
  readonly name: string;
  /** Up to 1,024 bytes. */
  readonly id: string;
  /** When set, the entry serves a date that is over after this long. A store may keep it for ever. */
  readonly keepMs?: number;
}

/** How far one sequence has been given out. The numbers have up to 15 digits. */
export interface SerialRow {
  /** Every value up to this one is spoken for. */
  readonly last: number;
  /** Who was given all the values from `first` to `last`, in up to 128 bytes. It may be empty. */
  readonly owner: string;
  readonly first: number;
}

/** Where serials keep what must outlive Redis. */
export interface SerialStore {
  /** The store's clock, in milliseconds since 1970. */
  now(tx?: Tx): Promise<number>;
  /**
   * Replaces a row with `change(row)`, with no other update in between, and resolves once that is durable.
   * A row that does not exist is `{ last: 0, owner: '', first: 0 }`. `change` may be called again to retry.
   * With `tx`, the update is part of that transaction, and the row stays locked until it ends. If the caller
   * rolls back between the read and the write, or `change` throws, nothing may be written.
   */
  update(key: SerialKey, change: (row: SerialRow) => SerialRow, tx?: Tx): Promise<void>;
  /** Durably stores `layout` (up to 128 bytes) unless the key has one. Resolves to the one that it has then. */
  claim(key: SerialKey, layout: string): Promise<string>;
}

/** Updates a row, and resolves to what `decide` returned beside the row that was stored. */
export async function decideOn<Result>(
  store: SerialStore,
  key: SerialKey,
  decide: (row: SerialRow) => [SerialRow, Result],
  tx?: Tx,
): Promise<Result> {
  let result: Result;
  const change = (row: SerialRow): SerialRow => {
    [row, result] = decide(row);
    return row;
  };
  await store.update(key, change, tx);
  return result!;
}
