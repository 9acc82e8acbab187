import { LRUCache } from 'lru-cache';
import { laneOf, LANES } from '../redis/keys.js';

// Part of the stored format: every reader looks in all of an id's shards, so nobody has to be told what is hot.
const SHARDS = 4;

const HOT_CALLS_PER_BATCH = 8;
const MAX_HOT_IDS = 100;

/** The lanes where an id may have amounts, its home first. They are evenly spaced over a Cluster's slots. */
export function shardsOf(id: string): number[] {
  const home = laneOf(id);
  return Array.from({ length: SHARDS }, (_, shard) => (home + (shard * LANES) / SHARDS) % LANES);
}

/** Chooses the lane for an increment. An id stays at home, and moves on after each batch in which it was hot. */
export class ShardChooser {
  private readonly moved = new LRUCache<string, number>({ max: MAX_HOT_IDS });

  laneFor(id: string): number {
    return this.moved.peek(id) ?? laneOf(id);
  }

  /** One batch has `calls` increments of the id, in `lane`. */
  observe(id: string, lane: number, calls: number): void {
    if (calls >= HOT_CALLS_PER_BATCH) this.moved.set(id, (lane + LANES / SHARDS) % LANES);
  }

  /** Sends every id home. One that is still hot moves again. */
  coolDown(): void {
    this.moved.clear();
  }
}
