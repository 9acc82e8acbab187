import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Durability } from '../core/definitions.js';
import type { EntryTask } from './inventory.store.js';
import type { Move } from './ledger.js';

/** The keys of one inventory. All are in one lane, so that an order of many lines is one script call. */
export class InventoryKeys {
  readonly lane: number;

  private readonly heads: Record<'item' | 'buyer' | 'entry' | 'due', string>;

  constructor(
    redis: RedisLayer,
    name: string,
    readonly durability: Durability,
  ) {
    this.lane = laneOf(name);
    // Copies and originals are kept apart, so that a change of durability cannot take one for the other.
    const space = redis.keys(durability === 'redis' ? 'stock' : 'stock-copy', name);
    const head = (kind: string): string => space.key(this.lane, `${kind}:`);
    this.heads = { item: head('item'), buyer: head('buyer'), entry: head('id'), due: head('due') };
  }

  /** The figures of a SKU, or of one buyer of it. */
  account(sku: string, buyer?: string): string {
    return buyer === undefined ? this.heads.item + sku : `${this.heads.buyer}${sku.length}:${sku}:${buyer}`;
  }

  /** Adds the accounts that `lib/posting.lua` reads. */
  pushAccounts(moves: readonly Move[], keys: string[]): void {
    for (const { sku, buyer } of moves) {
      keys.push(this.account(sku));
      if (buyer !== undefined) keys.push(this.account(sku, buyer));
    }
  }

  /** With no store, the entry itself. With one, the mark of an attempt to write this revision. */
  entry(id: string, revision = 1): string {
    return this.durability === 'redis' ? this.heads.entry + id : `${this.heads.entry}${revision}:${id}`;
  }

  due(task: EntryTask): string {
    return this.heads.due + task;
  }
}
