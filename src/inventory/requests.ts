// What a caller asked for, checked.
import { toMillis } from '../core/duration.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { checkInteger, checkLines, checkTerms } from './arguments.js';
import type { DeductOptions, OrderLine, ReserveOptions, StockTerms } from './inventory.js';
import type { ChangeRequest } from './ledger.js';

export function optionalId(id?: Id): string | undefined {
  return id === undefined ? undefined : idText(id);
}

function buyerOf({ buyer }: DeductOptions): string | undefined {
  return buyer == null ? undefined : idText(buyer, 'buyer');
}

export function adjustment(sku: Id, change: number): ChangeRequest {
  return { kind: 'adjust', lines: [{ sku: idText(sku, 'sku'), quantity: checkInteger(change, 'change') }] };
}

export function deduction(lines: readonly OrderLine[], options: DeductOptions): ChangeRequest {
  return { kind: 'deduct', lines: checkLines(lines), buyer: buyerOf(options) };
}

export function reservation(lines: readonly OrderLine[], options: ReserveOptions): ChangeRequest {
  idText(options.id);
  const ttlMs = toMillis(options.ttl ?? '15m', 'ttl');
  if (ttlMs === 0) throw new InvalidArgumentError('ttl must be 1ms or more');
  return { kind: 'reserve', lines: checkLines(lines), buyer: buyerOf(options), ttlMs };
}

export function newTerms(sku: Id, terms: StockTerms): ChangeRequest {
  return { kind: 'update', lines: [{ sku: idText(sku, 'sku'), quantity: 0 }], terms: checkTerms(terms) };
}
