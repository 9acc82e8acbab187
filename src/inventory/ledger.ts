import type { Tx } from '../core/transaction.js';
import type { StockItem, StockTerms, NewStockItem, ReservationState, StockRefusal } from './inventory.js';
import type { EntryTask, ItemChange } from './inventory.store.js';

export interface Line {
  readonly sku: string;
  readonly quantity: number;
}

/** What a caller asked for under an id. Part of the stored format. */
export interface ChangeRequest {
  readonly kind: 'deduct' | 'reserve' | 'refund' | 'adjust' | 'update';
  readonly lines: Line[];
  readonly buyer?: string;
  readonly ttlMs?: number;
  readonly terms?: StockTerms;
  /** What a refund is of, and whether it asked for all that was left. */
  readonly sale?: { id: string; rest: boolean };
}

/** When Redis admitted a posting, and the terms of each move's SKU then. Part of the stored format. */
export interface Stamp {
  readonly at: number;
  readonly terms: [price: string | null, perBuyer: number | null][];
}

/** What is remembered of an id. Stored as JSON, which `post.lua` writes too. */
export interface Entry {
  readonly revision: number;
  readonly request: ChangeRequest;
  readonly stamp: Stamp;
  /** How a reservation ended. `overdue` has expired, but its units are not back yet. */
  readonly ended?: Exclude<ReservationState, 'reserved'> | 'overdue';
  /** For each line. */
  readonly refunded?: number[];
  /** Until then, some process is calling `onExpired`. */
  readonly reportAfter?: number;
}

/** A change to one SKU. A buyer's count changes by the opposite of `stock`. */
export interface Move extends ItemChange {
  buyer?: string;
  /** Moves the units of an earlier order, so it goes through even if the SKU has been deleted since. */
  followUp?: true;
  /** Units that the caller's transaction has yet to give back, to the stock and from this buyer. */
  credit?: [stock: number, buyer: number];
}

/** When an entry falls due, counted from its posting. */
export interface Schedule {
  readonly task: EntryTask;
  readonly inMs: number;
}

/** One atomic change. It is applied only if `added` is a new id, and `revised` follows the stored revision. */
export interface Posting {
  readonly moves: Move[];
  readonly added?: { readonly id: string; readonly request: ChangeRequest; readonly next: Schedule };
  readonly revised?: { readonly id: string; readonly entry: Entry; readonly next: Schedule };
  /** Postings of one shape differ only in `added.id`, so Redis handles them as one. */
  readonly shape?: string;
  /** How long it has waited for copies to load. Those that were fresh when it began are fresh enough. */
  readonly waitedMs?: number;
}

export interface Posted {
  readonly ok: true;
  readonly stamp: Stamp;
}

/** The last two reasons are the caller's mistakes, but a retry of a committed id is replayed all the same. */
export interface Refused {
  readonly ok: false;
  readonly reason: StockRefusal['reason'] | 'buyer-required' | 'overflow';
  readonly sku: string;
}

/** `conflict` means that another call has changed one of the entries, or is changing it: read them again. */
export type Verdict = Posted | Refused | 'conflict';

/** Entries and postings as one call sees them, inside its transaction or outside any. */
export interface Journal {
  entry(id: string): Promise<Entry | undefined>;
  post(posting: Posting): Promise<Verdict>;
}

/** Where an inventory's figures and entries are kept. It knows none of the rules that make postings. */
export interface Ledger extends Journal {
  /** Runs one call whose postings commit or roll back with `tx`. */
  within<Result>(tx: Tx, call: (journal: Journal) => Promise<Result>): Promise<Result>;
  /** The verdict that `post` would give now. It holds and writes nothing. */
  judge(posting: Posting): Promise<Verdict>;
  item(sku: string): Promise<StockItem | null>;
  create(sku: string, item: Required<NewStockItem>, tx?: Tx): Promise<boolean>;
  resync(sku: string): Promise<void>;
  /** Redis's clock. */
  now(): Promise<number>;
  due(task: EntryTask, limit: number): Promise<string[]>;
  /** Deletes entries that are due for it, and resolves to how many. */
  prune(limit: number): Promise<number>;
}
