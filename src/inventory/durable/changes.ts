import type { BuyerChange, EntryRow, ItemChange, StockChanges } from '../inventory.store.js';
import { countedMoves, entriesOf, type Hold } from './hold.js';

/** The same order in every process, whatever its locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

function sortedValues<Value>(byKey: Map<string, Value>): Value[] {
  return [...byKey].sort(([a], [b]) => compareText(a, b)).map(([, value]) => value);
}

/** Sums holds, so that each row is written once. */
export function changesOf(holds: readonly Hold[]): StockChanges {
  const entries: EntryRow[] = [];
  const items = new Map<string, ItemChange>();
  const buyers = new Map<string, BuyerChange>();
  for (const hold of holds) {
    for (const { id, entry, next } of entriesOf(hold)) {
      const { revision } = entry;
      entries.push({
        id,
        revision,
        body: JSON.stringify(entry),
        task: next.task,
        dueAt: hold.stamp.at + next.inMs,
      });
    }
    countedMoves(hold).forEach(({ sku, stock, reserved, sold, terms, buyer }, at) => {
      const item = items.get(sku) ?? { sku, stock: 0, reserved: 0, sold: 0 };
      items.set(sku, item);
      item.stock += stock;
      item.reserved += reserved;
      item.sold += sold;
      if (terms) item.terms = { ...item.terms, ...terms };
      if (buyer === undefined) return;
      const key = `${sku}\0${buyer}`;
      const count = buyers.get(key) ?? { sku, buyer, units: 0, limit: Number.MAX_SAFE_INTEGER };
      buyers.set(key, count);
      count.units -= stock;
      if (stock < 0) count.limit = hold.stamp.terms[at]![1]!;
    });
  }
  entries.sort((a, b) => compareText(a.id, b.id) || a.revision - b.revision);
  return { entries, buyers: sortedValues(buyers), items: sortedValues(items) };
}
