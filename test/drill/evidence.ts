import type { Call } from './history.js';
import type { Injected } from './schedule.js';

/** All that is known of a run once its processes have exited. */
export interface Evidence {
  calls: Call[];
  faults: Injected[];
  /** The processes that the drill killed. */
  killed: Set<number>;
  stalled: string[];
  terminatedAt: number;
  badExits: string[];
  /** The app's tables. */
  invoices: number[];
  deposits: { account: string; balance_seen: number }[];
  orders: { id: string; sku: string; quantity: number }[];
  /** Totals by id, read from SQL alone. */
  views: Map<string, number>;
  events: Map<string, number>;
  initialStock: Map<string, number>;
}

export const named = ({ calls }: Pick<Evidence, 'calls'>, ...names: string[]) =>
  calls.filter(({ name }) => names.includes(name));

/** Only these errors promise that a call changed nothing. */
export const mayHaveApplied = ({ error }: Call) =>
  !['REDIS_UNAVAILABLE', 'STORE_UNAVAILABLE'].includes(error?.code ?? '');

/** Whether Redis had no cause to forget a write between two moments. */
export const remembered = ({ faults }: Evidence, from: number, to: number) =>
  !faults.some(({ forgets, start, end }) => forgets && start <= to && from <= end);

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key) {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function repeats<Item>(items: Item[]) {
  const seen = new Set<Item>();
  return items.filter((item) => seen.size === seen.add(item).size);
}

/** For each SKU, the units that are surely sold, and those of orders whose outcome is unknown. */
export function sales(evidence: Evidence) {
  const attempts = named(evidence, 'deduct', 'confirm', 'checkout');
  const acknowledged = attempts.filter(({ value }) => value).map(({ input }) => input);
  const sure = new Map([...evidence.orders, ...acknowledged].map((order) => [order.id, order]));
  // A checkout that committed has its row, so it is never in doubt.
  const doubted = attempts.filter((call) => call.name !== 'checkout' && !call.ok && mayHaveApplied(call));
  const unsure = new Map(
    doubted.filter(({ input }) => !sure.has(input.id)).map(({ input }) => [input.id, input]),
  );
  const units = new Map(
    [...evidence.initialStock].map(([sku, initial]) => [sku, { initial, sold: 0, unknown: 0 }]),
  );
  for (const { sku, quantity } of sure.values()) units.get(sku)!.sold += quantity;
  for (const { sku, quantity } of unsure.values()) units.get(sku)!.unknown += quantity;
  return units;
}
