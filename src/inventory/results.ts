// What a caller is told of a change.
import { InvalidArgumentError } from '../core/errors.js';
import { quote } from '../core/quote.js';
import { BuyerRequiredError, StockRefusedError } from './inventory.errors.js';
import type { Reservation, StockReceipt, StockRefusal, StockResult } from './inventory.js';
import type { Entry, Refused } from './ledger.js';
import { expiryOf, pricedLines, stateOf } from './rules.js';

/** Makes a call's result from its entry, new or replayed. */
export type Present<Result> = (entry: Omit<Entry, 'revision'>, replayed: boolean) => Result;

export const asApplied: Present<StockResult> = (_, replayed) => ({ ok: true, replayed });

export const asReceipt: Present<StockReceipt> = ({ request, stamp }, replayed) => ({
  ok: true,
  replayed,
  lines: pricedLines(request, stamp),
});

export const asReservation: Present<Reservation> = (entry, replayed) => ({
  ...asReceipt(entry, replayed),
  expiresAt: new Date(expiryOf(entry.request, entry.stamp)),
  state: stateOf(entry),
});

export function asRefusal({ reason, sku }: Refused): StockRefusal {
  if (reason === 'buyer-required') throw new BuyerRequiredError(sku);
  if (reason !== 'overflow') return { ok: false, reason, sku };
  throw new InvalidArgumentError(
    `change would take the units of ${quote(sku)} past the largest safe integer`,
  );
}

export function asError(refused: Refused): never {
  const { reason, sku } = asRefusal(refused);
  throw new StockRefusedError(reason, sku);
}
