import { isDeepStrictEqual } from 'node:util';
import { quote } from '../core/quote.js';
import { IdReusedError, RefundExceedsSaleError, UnknownIdError } from './inventory.errors.js';
import type { PricedLine, ReservationState } from './inventory.js';
import type { ChangeRequest, Entry, Line, Move, Posting, Schedule, Stamp } from './ledger.js';

type Flow = readonly [stock: number, reserved: number, sold: number];

/** What each unit of a line adds to its SKU's figures. */
const FLOWS = {
  deduct: [-1, 0, 1],
  reserve: [-1, 1, 0],
  adjust: [1, 0, 0],
  update: [0, 0, 0],
  refund: [1, 0, -1],
  confirmed: [0, -1, 1],
  released: [1, -1, 0],
  expired: [1, -1, 0],
} as const satisfies Record<string, Flow>;

function moveOf({ sku, quantity }: Line, flow: Flow, buyer?: string): Move {
  return { sku, stock: flow[0] * quantity, reserved: flow[1] * quantity, sold: flow[2] * quantity, buyer };
}

/** Moves units of an order again. They count for its buyer only if the SKU had a cap when it was ordered. */
function followUp(order: Entry, line: Line, flow: Flow): Move {
  const [, perBuyer] = order.stamp.terms[positionOf(order, line.sku)]!;
  const buyer = perBuyer !== null && flow[0] !== 0 ? order.request.buyer : undefined;
  return { ...moveOf(line, flow, buyer), followUp: true };
}

function positionOf(order: Entry, sku: string): number {
  return order.request.lines.findIndex((line) => line.sku === sku);
}

/** The posting of a request that depends on no earlier entry. */
export function firstPosting(request: ChangeRequest, id: string | undefined, keep: Schedule): Posting {
  const { kind, lines, buyer, ttlMs, terms } = request;
  const flow = FLOWS[kind];
  const moves = lines.map((line) => moveOf(line, flow, buyer));
  const next: Schedule = ttlMs === undefined ? keep : { task: 'expire', inMs: ttlMs };
  const added = id === undefined ? undefined : { id, request, next };
  if (terms) moves[0]!.terms = terms;
  return { moves, added, shape: flow[0] < 0 ? shapeOf(request, id) : undefined };
}

// No id holds NUL, so two orders cannot read alike.
function shapeOf({ lines, buyer = '', ttlMs }: ChangeRequest, id?: string): string {
  let shape = id === undefined ? buyer : `${buyer}\0\0${ttlMs ?? ''}`;
  for (const { sku, quantity } of lines) shape += `\0${quantity}\0${sku}`;
  return shape;
}

/** Changes an entry and moves no units. */
export function revision(id: string, entry: Entry, next: Schedule, change?: Partial<Entry>): Posting {
  return { moves: [], revised: { id, entry: { ...entry, ...change, revision: entry.revision + 1 }, next } };
}

export function ending(
  id: string,
  reservation: Entry,
  ended: Exclude<ReservationState, 'reserved'>,
  next: Schedule,
): Posting {
  const moves = reservation.request.lines.map((line) => followUp(reservation, line, FLOWS[ended]));
  return { ...revision(id, reservation, next, { ended }), moves };
}

/** Refunds `asked`, or all that is left. */
export function refunding(
  saleId: string,
  sale: Entry,
  asked: Line[] | undefined,
  keep: Schedule,
): { posting: Posting; lines: Line[] } {
  const sold = sale.request.lines;
  const refunded = sold.map((_, at) => sale.refunded?.[at] ?? 0);
  const left = sold.map(({ sku, quantity }, at) => ({ sku, quantity: quantity - refunded[at]! }));
  const lines = asked ?? left.filter(({ quantity }) => quantity > 0);
  if (lines.length === 0) throw new RefundExceedsSaleError(saleId, 'all of it has been refunded');
  for (const { sku, quantity } of lines) {
    const at = positionOf(sale, sku);
    const most = left[at]?.quantity ?? 0;
    if (quantity > most) {
      throw new RefundExceedsSaleError(
        saleId,
        `it has ${most} of ${quote(sku)} left to refund, not ${quantity}`,
      );
    }
    refunded[at]! += quantity;
  }
  const moves = lines.map((line) => followUp(sale, line, FLOWS.refund));
  return { posting: { ...revision(saleId, sale, keep, { refunded }), moves }, lines };
}

export function requireReservation(id: string, entry: Entry | undefined): Entry {
  if (entry?.request.kind === 'reserve') return entry;
  throw new UnknownIdError(id, 'reservation');
}

export function requireSale(id: string, entry: Entry | undefined): Entry {
  if (entry?.request.kind === 'deduct' || entry?.ended === 'confirmed') return entry;
  if (entry?.request.kind !== 'reserve') throw new UnknownIdError(id, 'sale');
  throw new RefundExceedsSaleError(id, `its reservation is ${stateOf(entry)}, not confirmed`);
}

/** A retry may list its lines in another order, and may have worked out another `ttl`. */
export function requireSameRequest(id: string, first: ChangeRequest, retry: ChangeRequest): void {
  const essence = ({ kind, lines, buyer, terms, sale }: ChangeRequest): unknown[] => [
    [kind, buyer, terms?.price, terms?.perBuyer, sale?.id],
    sale?.rest || lines.map(({ sku, quantity }) => `${quantity} ${sku}`).sort(),
  ];
  if (!isDeepStrictEqual(essence(first), essence(retry))) throw new IdReusedError(id, first.kind);
}

export function stateOf({ ended }: Pick<Entry, 'ended'>): ReservationState {
  return ended === 'overdue' ? 'expired' : (ended ?? 'reserved');
}

export function expiryOf(request: ChangeRequest, stamp: Stamp): number {
  return stamp.at + request.ttlMs!;
}

export function pricedLines({ lines }: ChangeRequest, { terms }: Stamp): PricedLine[] {
  return lines.map(({ sku, quantity }, at) => ({ sku, quantity, price: terms[at]![0] }));
}

export function pricedAsSold(sale: Entry, lines: Line[]): PricedLine[] {
  return lines.map((line) => ({ ...line, price: sale.stamp.terms[positionOf(sale, line.sku)]![0] }));
}
