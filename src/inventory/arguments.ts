import { checkFields } from '../core/check-fields.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText } from '../core/id.js';
import { quote } from '../core/quote.js';
import type { StockTerms, NewStockItem, OrderLine } from './inventory.js';
import type { Line } from './ledger.js';

// An order is one script entry, which must not block Redis for long.
const MAX_LINES = 200;

const DECIMAL = /^\d{1,30}(\.\d{1,30})?$/;

function invalid(name: string, expected: string, value: unknown): InvalidArgumentError {
  return new InvalidArgumentError(`${name} must be ${expected}; got ${quote(value)}`);
}

export function checkInteger(value: number, name: string, least?: 0 | 1): number {
  // Adding 0 turns -0 into 0.
  if (Number.isSafeInteger(value) && value >= (least ?? value)) return value + 0;
  throw invalid(name, least === undefined ? 'a safe integer' : `a safe integer of ${least} or more`, value);
}

export function checkArray<Element>(value: readonly Element[], name: string): readonly Element[] {
  if (Array.isArray(value)) return value as readonly Element[];
  throw invalid(name, 'an array', value);
}

/** Options that are an id or a transaction by mistake would be ignored, and the change made without them. */
export function checkCallOptions(options: unknown): void {
  if (typeof options !== 'object' || options === null || 'queryRunner' in options || 'manager' in options) {
    throw invalid('The options', 'an object such as { id, tx }', options);
  }
}

function checkLine(line: OrderLine | null | undefined): Line {
  if (typeof line !== 'object' || line === null) throw invalid('A line', '{ sku, quantity }', line);
  return { sku: idText(line.sku, 'sku'), quantity: checkInteger(line.quantity, 'quantity', 1) };
}

/** Lines that name one SKU become one. */
export function checkLines(lines: readonly OrderLine[]): Line[] {
  const { length } = checkArray(lines, 'lines');
  if (length === 1) return [checkLine(lines[0])];
  if (length === 0 || length > MAX_LINES) throw invalid('The number of lines', `1 to ${MAX_LINES}`, length);
  const quantities = new Map<string, number>();
  for (const line of lines) {
    const { sku, quantity } = checkLine(line);
    quantities.set(sku, checkInteger(quantity + (quantities.get(sku) ?? 0), "A SKU's total quantity"));
  }
  return Array.from(quantities, ([sku, quantity]) => ({ sku, quantity }));
}

export function checkTerms(terms: StockTerms): StockTerms {
  checkFields(terms, 'The terms', ['price', 'perBuyer']);
  const { price, perBuyer } = terms;
  if (price != null && (typeof price !== 'string' || !DECIMAL.test(price))) {
    throw invalid('price', "a decimal in a string, such as '19.90', so that it stays exact", price);
  }
  if (perBuyer != null) checkInteger(perBuyer, 'perBuyer', 1);
  return { ...(price !== undefined && { price }), ...(perBuyer !== undefined && { perBuyer }) };
}

export function checkNewItem(item: NewStockItem): Required<NewStockItem> {
  checkFields(item, 'The item', ['stock', 'price', 'perBuyer']);
  const { stock, ...terms } = item;
  return { stock: checkInteger(stock, 'stock', 0), price: null, perBuyer: null, ...checkTerms(terms) };
}
