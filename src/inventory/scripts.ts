// What both ledgers need of Redis, besides postings.
import type { Batcher } from '../redis/batcher.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { StockItem, StockTerms } from './inventory.js';
import type { InventoryKeys } from './keys.js';
import type { Stamp } from './ledger.js';
import { NOW } from './lua/generated.js';

/** A batcher, whatever its script replies. */
export type Calls<Call, Result> = Pick<Batcher<Call, Result>, 'run'>;

/** A SKU as the scripts return it. Integers are text, which ioredis cannot round. */
export type Figures = [stock: string, reserved: string, sold: string, terms: string | null];

export function itemOf([stock, reserved, sold, terms]: Figures): StockItem | null {
  if (terms === null) return null;
  const [price, perBuyer] = JSON.parse(terms) as Stamp['terms'][number];
  // A copy can be below zero while it holds units that the store no longer has.
  const count = (figure: string): number => Math.max(Number(figure), 0);
  return {
    stock: count(stock),
    reserved: count(reserved),
    sold: count(sold),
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
