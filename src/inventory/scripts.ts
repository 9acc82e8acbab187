// What both ledgers need of Redis, besides postings.
import type { Batcher } from '../redis/batcher.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { StockItem, StockTerms } from './inventory.js';
import type { InventoryKeys } from './keys.js';
import type { Stamp } from './ledger.js';
import { NOW } from './lua/generated.js';

/** A batcher, whatever its script replies. */
export type Calls<Call, Result> = Pick<Batcher<Call, Result>, 'run'>;

/** A SKU as the scripts return it, in JSON. */
export type Figures = `[${string}]` | 'null';

export function itemOf(figures: Figures): StockItem | null {
  if (figures === 'null') return null;
  const [stock, reserved, sold, [price, perBuyer]] = JSON.parse(figures) as [
    number,
    number,
    number,
    Stamp['terms'][number],
  ];
  // A copy can be below zero while it holds units that the store no longer has.
  return {
    stock: Math.max(stock, 0),
    reserved: Math.max(reserved, 0),
    sold: Math.max(sold, 0),
    price,
    perBuyer,
  };
}

/** The `terms` of an account. */
export function termsText({ price, perBuyer }: Required<StockTerms>): string {
  return JSON.stringify([price, perBuyer]);
}

/** Makes a function that reads Redis's clock. */
export function redisClock(redis: RedisLayer, { lane }: InventoryKeys): () => Promise<number> {
  const reads = redis.batcher({
    script: NOW,
    effect: 'read',
    mergeBy: () => '',
    encode: () => undefined,
    decode: (now: number) => now,
  });
  return () => reads.run(lane, undefined);
}
