import type { Duration } from '../core/duration.js';
import type { Id } from '../core/id.js';
import type { Tx } from '../core/transaction.js';

/** One line of an order. */
export interface OrderLine {
  sku: Id;
  /** A positive safe integer. */
  quantity: number;
}

/** A line with the price of one unit, as it was when the units were taken. */
export interface PricedLine {
  sku: string;
  quantity: number;
  /** An exact decimal, or null for a SKU with no price. */
  price: string | null;
}

/** What a SKU is sold under. `null` means none. */
export interface StockTerms {
  /** An exact decimal, such as `'199.00'`. */
  price?: string | null;
  /** The most units that one buyer may have bought and reserved. */
  perBuyer?: number | null;
}

/** What a SKU starts with. */
export interface NewStockItem extends StockTerms {
  stock: number;
}

/** A SKU as it is now. */
export interface StockItem extends Required<NewStockItem> {
  /** Units in open reservations. They are not in `stock`. */
  reserved: number;
  /** Units deducted or confirmed, less refunds. */
  sold: number;
}

/** Options of a change that its SKU or its reservation already names. */
export interface StockTxOptions {
  /** Makes the change part of this SQL transaction. */
  tx?: Tx;
}

/** Options of every change. */
export interface StockChangeOptions extends StockTxOptions {
  /** Names the change, so that a retry applies it once. All changes of an inventory share one set of ids. */
  id?: Id;
}

/** Options of `deduct`. Only a deduction with an `id` can be refunded. */
export interface DeductOptions extends StockChangeOptions {
  /** Who buys. A SKU with `perBuyer` needs it. */
  buyer?: Id;
}

/** Options of `check`: the `id` and `buyer` that the order is going to have. */
export type StockCheckOptions = Omit<DeductOptions, 'tx'>;

/** Options of `reserve`. */
export interface ReserveOptions extends DeductOptions {
  /** Names the reservation for `confirm` and `release`, and makes a retry apply once. */
  id: Id;
  /** How long the units are kept for `confirm`. Default `'15m'`. */
  ttl?: Duration;
}

/** Options of `refund`. */
export interface RefundOptions extends StockChangeOptions {
  /** Default: all that has not been refunded yet. */
  lines?: readonly OrderLine[];
}

/** A change that took effect. */
export interface StockResult {
  ok: true;
  /** An earlier call made the change, and this one changed nothing. */
  replayed: boolean;
}

/** A change that moved units, with one line for each SKU. */
export interface StockReceipt extends StockResult {
  lines: PricedLine[];
}

/** Where a reservation stands. */
export type ReservationState = 'reserved' | 'confirmed' | 'released' | 'expired';

/** Units that are kept for a buyer. */
export interface Reservation extends StockReceipt {
  expiresAt: Date;
  /** `'reserved'`, unless this is a replay and the reservation has ended since. */
  state: ReservationState;
}

/** How a reservation ended. */
export interface ReleaseResult {
  /** Whether this call gave the units back. */
  released: boolean;
  state: Exclude<ReservationState, 'reserved'>;
}

/** Why a change was refused. Nothing was changed. */
export interface StockRefusal {
  ok: false;
  /** Too few units; no such SKU; or the order would pass the SKU's `perBuyer`. */
  reason: 'insufficient' | 'unknown-sku' | 'buyer-limit';
  sku: string;
}

/** Stock that is never oversold. */
export interface Inventory {
  /** Adds a SKU. If it exists, nothing changes and the result is false, so a retry needs no `id`. */
  create(sku: Id, item: NewStockItem, options?: StockTxOptions): Promise<boolean>;
  /** Null for an unknown SKU. */
  get(sku: Id): Promise<StockItem | null>;
  /** In the order of `skus`. */
  getMany(skus: readonly Id[]): Promise<(StockItem | null)[]>;
  /** Changes the terms that are given. Earlier orders keep their prices. */
  update(sku: Id, terms: StockTerms, options?: StockChangeOptions): Promise<StockResult>;
  /** Adds units, or with a negative `change` removes them. Throws `StockRefusedError` when refused. */
  adjust(sku: Id, change: number, options?: StockChangeOptions): Promise<StockResult>;
  /** As `adjust`, but returns the refusal. */
  tryAdjust(sku: Id, change: number, options?: StockChangeOptions): Promise<StockResult | StockRefusal>;
  /**
   * Throws `StockRefusedError` if `deduct` or `reserve` would now, so that an order can be turned away before it
   * takes a lock or opens a transaction. It holds nothing. An `id` that is in flight or committed always passes.
   */
  check(lines: readonly OrderLine[], options?: StockCheckOptions): Promise<void>;
  /** As `check`, but returns the refusal. */
  tryCheck(lines: readonly OrderLine[], options?: StockCheckOptions): Promise<{ ok: true } | StockRefusal>;
  /** Sells all the lines or none. Throws `StockRefusedError` when refused. */
  deduct(lines: readonly OrderLine[], options?: DeductOptions): Promise<StockReceipt>;
  /** As `deduct`, but returns the refusal. */
  tryDeduct(lines: readonly OrderLine[], options?: DeductOptions): Promise<StockReceipt | StockRefusal>;
  /** Keeps all the lines or none, until `confirm`, `release` or expiry. Throws `StockRefusedError` when refused. */
  reserve(lines: readonly OrderLine[], options: ReserveOptions): Promise<Reservation>;
  /** As `reserve`, but returns the refusal. */
  tryReserve(lines: readonly OrderLine[], options: ReserveOptions): Promise<Reservation | StockRefusal>;
  /** Turns a reservation into a sale. Throws `RESERVATION_EXPIRED` or `RESERVATION_RELEASED` when it is too late. */
  confirm(id: Id, options?: StockTxOptions): Promise<StockReceipt>;
  /** Gives a reservation's units back. If it has ended already, nothing changes and the result says how it ended. */
  release(id: Id, options?: StockTxOptions): Promise<ReleaseResult>;
  /** Gives back units of a deduction or a confirmed reservation, at the prices that it was sold for. */
  refund(saleId: Id, options?: RefundOptions): Promise<StockReceipt>;
  /** Shows at once what something else has written to the SKU's row. */
  resync(sku: Id): Promise<void>;
}
