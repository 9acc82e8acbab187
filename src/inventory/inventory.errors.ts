import { HttpStatus } from '@nestjs/common';
import { RedisToolkitError, UsageError } from '../core/errors.js';
import { quote } from '../core/quote.js';
import type { StockRefusal } from './inventory.js';

type Reason = StockRefusal['reason'];

const REFUSALS = {
  insufficient: ['INSUFFICIENT_STOCK', HttpStatus.CONFLICT, 'There is not enough stock of'],
  'buyer-limit': ['BUYER_LIMIT', HttpStatus.CONFLICT, 'The buyer may not have that many of'],
  'unknown-sku': ['UNKNOWN_SKU', HttpStatus.NOT_FOUND, 'There is no SKU'],
} as const;

/** A change was refused, and nothing was changed. HTTP 409, or 404 for an unknown SKU. */
export class StockRefusedError extends RedisToolkitError<(typeof REFUSALS)[Reason][0]> {
  constructor(
    readonly reason: Reason,
    readonly sku: string,
  ) {
    const [code, status, words] = REFUSALS[reason];
    super(code, status, `${words} ${quote(sku)}`);
  }
}

/** The store refused at COMMIT what Redis had admitted, and the transaction was rolled back. HTTP 409. */
export class StockConflictError extends RedisToolkitError<'STOCK_CONFLICT'> {
  /** With no `refusal`, another call changed the same id first. */
  constructor(readonly refusal?: Omit<StockRefusal, 'ok'>) {
    const why = refusal
      ? `${REFUSALS[refusal.reason][2]} ${quote(refusal.sku)}`
      : 'Another call changed the same id first';
    super('STOCK_CONFLICT', HttpStatus.CONFLICT, `${why}, so the transaction was rolled back`);
  }
}

/** The id names another change. HTTP 409. */
export class IdReusedError extends RedisToolkitError<'ID_REUSED'> {
  constructor(id: string, kind: string) {
    const message = `The id ${quote(id)} names an earlier ${kind} with other arguments. Give each change its own id.`;
    super('ID_REUSED', HttpStatus.CONFLICT, message);
  }
}

/** No reservation or sale has this id. HTTP 404. */
export class UnknownIdError extends RedisToolkitError<'UNKNOWN_ID'> {
  constructor(id: string, kind: 'reservation' | 'sale') {
    const message = `No ${kind} has the id ${quote(id)}. It was never committed, or is older than keepIds.`;
    super('UNKNOWN_ID', HttpStatus.NOT_FOUND, message);
  }
}

/** `confirm` came too late, and the units are not the buyer's. HTTP 409. */
export class ReservationEndedError extends RedisToolkitError<'RESERVATION_EXPIRED' | 'RESERVATION_RELEASED'> {
  constructor(id: string, state: 'expired' | 'released') {
    const code = state === 'expired' ? 'RESERVATION_EXPIRED' : 'RESERVATION_RELEASED';
    super(code, HttpStatus.CONFLICT, `The reservation ${quote(id)} is ${state}`);
  }
}

/** A refund asked for units that were not sold, or have been refunded. HTTP 409. */
export class RefundExceedsSaleError extends RedisToolkitError<'REFUND_EXCEEDS_SALE'> {
  constructor(id: string, why: string) {
    super('REFUND_EXCEEDS_SALE', HttpStatus.CONFLICT, `Cannot refund ${quote(id)}: ${why}`);
  }
}

/** An order for a SKU with `perBuyer` named no buyer. Nothing was changed. */
export class BuyerRequiredError extends UsageError<'BUYER_REQUIRED'> {
  constructor(sku: string) {
    super(
      'BUYER_REQUIRED',
      `The SKU ${quote(sku)} has a cap for each buyer, so the order needs the option buyer`,
    );
  }
}
