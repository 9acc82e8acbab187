import { performance } from 'node:perf_hooks';
import { LRUCache } from 'lru-cache';
import { toMillis } from '../core/duration.js';
import { laneOf, LANES } from '../redis/keys.js';
import type { Listener } from '../redis/subscriber.js';
import { Subject } from './cache-keys.js';
import type { LocalSchema, Settings } from './cache.options.js';
import { NULL_TEXT, type Codec } from './codec.js';
import { copierOf, type Copier } from './copier.js';

interface LocalEntry {
  readonly text: string;
  readonly expiresAt: number;
  /** Made on the first hit, which most entries of a large key space never get. */
  copier?: Copier;
}

/**
 * Entries in this process's memory. Messages drop them early, but the bound does not rest on messages, which
 * can be lost unnoticed: an entry expires a fixed time after the read that fetched it began.
 */
export class LocalTier implements Listener {
  private readonly entries: LRUCache<string, LocalEntry>;
  private readonly droppedAt = new Float64Array(LANES);
  private readonly ttlMs: number;
  private readonly nullTtlMs: number;

  constructor(
    { max, maxBytes, ttl }: LocalSchema,
    settings: Settings,
    private readonly codec: Codec,
  ) {
    this.entries = new LRUCache({ max, maxSize: maxBytes, sizeCalculation: ({ text }) => text.length });
    this.ttlMs = Math.min(toMillis(ttl), settings.ttlMs);
    this.nullTtlMs = Math.min(this.ttlMs, settings.nullTtlMs);
  }

  find(key: string): Copier | undefined {
    const entry = this.entries.get(key);
    if (!entry || entry.expiresAt <= performance.now()) return undefined;
    return (entry.copier ??= copierOf(entry.text, this.codec));
  }

  keep(key: string, lane: number, text: string, readBeganAt: number): void {
    // A read that an invalidation overtook may carry the old value.
    if (readBeganAt <= this.droppedAt[lane]!) return;
    this.entries.set(key, {
      // A copy, because a slice would keep its whole batch's reply in memory.
      text: Buffer.from(text).toString(),
      expiresAt: readBeganAt + (text === NULL_TEXT ? this.nullTtlMs : this.ttlMs),
    });
  }

  drop(subject: string): void {
    const key = Subject.keyIn(subject);
    if (key === undefined) {
      if (this.entries.size > 0) this.entries.clear();
      this.droppedAt.fill(performance.now());
    } else {
      this.entries.delete(key);
      this.droppedAt[laneOf(key)] = performance.now();
    }
  }

  onMessage(subjects: string): void {
    for (const subject of subjects.split('\0')) this.drop(subject);
  }

  onStatus(): void {
    this.drop(Subject.ALL);
  }
}
