import { hash } from 'node:crypto';
import type { Handler } from '../redis/batch.js';
import type { Batcher } from '../redis/batcher.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Argument } from '../redis/script.js';
import { FilterWriter, type CacheKeys } from './cache-keys.js';
import type { Settings } from './cache.options.js';
import type { HashText } from './codec.js';
import { CLAIM, READ, SETTLE, STAMP } from './lua/generated.js';

/** A lease is renewed while its loader runs, so this is how soon another process replaces a dead one. */
export const LEASE_MS = 3000;

// A batch counts this many bytes as one more call, which keeps scripts short when values are large.
const BYTES_PER_CALL = 8192;
const COLD_AFTER = 32;
const JITTER = 0.1;

/** Where an id's entry is. */
interface Place {
  readonly key: string;
  readonly lane: number;
}

/** The replies of `lua/claim.lua`. `text` is the value of a hit, or else a stale one. */
export interface Claim {
  readonly status: 'hit' | 'granted' | 'leased' | 'blocked' | 'absent' | 'again';
  readonly text?: string;
  readonly lease?: string;
}

export interface Storable {
  readonly text: string;
  readonly hash?: HashText;
  readonly tags: string[];
  readonly freshMs: number;
  readonly staleMs: number;
}

export interface Read extends Place {
  /** A JSON array that narrows a hash. */
  readonly fields?: string;
  /** Its entry's place in the batch, once it is sent. */
  slot: number;
}

/** What `lua/read.lua` gives a batch's first entry. The others get nothing. */
type ReadReply = [count: number, joined: string, ...large: string[]];

type ClaimCall = Place & { readonly overwrite: boolean };
type Settlement = Place & { readonly args: Argument[]; readonly weight: number };

/** One cache's entries and leases in Redis. */
export class Entries {
  private readonly reads: Batcher<Read, string | undefined, ReadReply | undefined>;
  private readonly plainReads?: Batcher<Read, string | undefined, string | null | undefined>;
  private readonly claims: Batcher<ClaimCall, Claim, [Claim['status'], (string | null)?, (string | null)?]>;
  private readonly settlements: Batcher<Settlement, unknown>;
  private readonly isHash: boolean;
  private lastLength = 0;
  private missesInARow = 0;

  constructor(redis: RedisLayer, keys: CacheKeys, settings: Settings) {
    const { layout, bloom, ttlMs, nullTtlMs, staleMs, loadTimeoutMs } = settings;
    const tags = settings.tags && 'tags';
    const version = hash('sha1', JSON.stringify([String(settings.version), tags ?? ''])).slice(0, 8);
    const definition = [version, layout];
    const weigh = (): number => 1 + Math.floor(this.lastLength / BYTES_PER_CALL);
    const isHash = (this.isHash = layout === 'hash');

    let entries = 0;
    let texts: string[] = [];
    this.reads = redis.batcher({
      script: READ,
      effect: 'read',
      weigh,
      mergeBy: ({ key, fields }) => (fields ? `${key}\0${fields}` : key),
      preamble(request) {
        request.args.push(version, layout);
        entries = 0;
      },
      encode({ key, lane, fields }, request, merged) {
        keys.addHome(request, lane);
        request.keys.push(keys.entries.key(lane, key));
        if (isHash) request.args.push(fields ?? '');
        for (const read of merged) read.slot = entries;
        entries++;
      },
      decode: (reply, { slot }, position) => {
        if (reply && position === 0) texts = textsIn(reply);
        return this.valueIn(texts[slot]);
      },
    });

    if (!isHash && !tags && staleMs === 0) {
      this.plainReads = redis.stampedReader({
        script: STAMP,
        effect: 'read',
        weigh,
        mergeBy: ({ key }) => key,
        preamble(request) {
          keys.addHome(request, 0);
          request.args.push(version);
        },
        encode: ({ key, lane }, request) => request.keys.push(keys.entries.key(lane, key)),
        decode: (entry) => this.valueIn(entry),
      });
    }

    const filters = bloom ? new FilterWriter(keys) : undefined;
    const keepMs = Math.max(ttlMs + staleMs, nullTtlMs) + 2 * loadTimeoutMs + LEASE_MS;
    let tokens = 0;
    this.claims = redis.batcher({
      script: CLAIM,
      effect: 'repeatable',
      // Larger than usual, so that a page of misses reaches `loadMany` together.
      batchSize: settings.loadMany ? 128 : undefined,
      weigh,
      mergeBy: ({ key, overwrite }) => (overwrite ? `${key}\0` : key),
      preamble(request) {
        request.args.push(...definition, tags ? 'tagged' : '', bloom ? 'filtered' : '', LEASE_MS, keepMs);
        filters?.begin(request);
      },
      encode({ key, lane, overwrite }, request) {
        keys.addHome(request, lane);
        filters?.add(request, lane);
        request.keys.push(keys.entries.key(lane, key), keys.leases.key(lane, key));
        request.args.push(key, `${redis.clientId}.${++tokens}`, overwrite ? 'overwrite' : '');
      },
      decode: ([status, entry, lease], _, position): Claim => ({
        status: status === 'granted' && position > 0 ? 'leased' : status,
        text: this.valueIn(entry),
        lease: lease ?? undefined,
      }),
    });

    const isPlain = this.plainReads !== undefined;
    this.settlements = redis.batcher({
      script: SETTLE,
      effect: 'repeatable',
      weigh: ({ weight }) => weight,
      preamble: ({ args }) => args.push(...definition, isPlain ? 'plain' : ''),
      encode({ key, lane, args }, request) {
        keys.addHome(request, lane);
        request.keys.push(keys.entries.key(lane, key), keys.leases.key(lane, key));
        request.args.push(...args);
      },
      decode: (status) => status,
    });
  }

  /** The result is the text of a fresh value. */
  read<Next>(
    read: Read,
    onResult: Handler<string | undefined, Next>,
    onError: Handler<unknown, Next>,
  ): Promise<Next> {
    // While a cache is cold, the claim that follows a miss can do the reading too.
    if (this.missesInARow >= COLD_AFTER && !read.fields) return Promise.resolve(onResult(undefined));
    return (this.plainReads ?? this.reads).run(read.lane, read, onResult, onError);
  }

  /** With `overwrite`, an entry that is there counts as missing. */
  claim({ key, lane }: Place, overwrite: boolean): Promise<Claim> {
    return this.claims.run(lane, { key, lane, overwrite });
  }

  store(place: Place, lease: string, { text, hash, tags, freshMs, staleMs }: Storable): Promise<unknown> {
    const jittered = Math.ceil(freshMs * (1 - JITTER * Math.random()));
    const args = [lease, 'store', jittered, jittered + staleMs, JSON.stringify(tags), hash?.head ?? text];
    const fields = hash?.fields ?? [];
    if (this.isHash) args.push(fields.length, ...fields.flat());
    this.lastLength = text.length;
    return this.settle(place, args, 1 + text.length / BYTES_PER_CALL + fields.length / 32);
  }

  renew(place: Place, lease: string): Promise<unknown> {
    return this.settle(place, [lease, 'renew', LEASE_MS]);
  }

  /** Gives up a lease, so that the next reader need not wait for it to lapse. */
  drop(place: Place, lease: string): Promise<unknown> {
    return this.settle(place, [lease, 'drop']);
  }

  private settle({ key, lane }: Place, args: Argument[], weight = 1): Promise<unknown> {
    return this.settlements.run(lane, { key, lane, args, weight });
  }

  private valueIn(entry?: string | null): string | undefined {
    this.missesInARow = entry ? 0 : this.missesInARow + 1;
    if (!entry) return undefined;
    this.lastLength = entry.length;
    return entry.slice(entry.indexOf('\n') + 1);
  }
}

function textsIn([count, joined, ...large]: ReadReply): string[] {
  const texts = joined.split('\0');
  // Only a damaged entry holds NUL. Its batch goes on to claims, which read each entry alone.
  if (texts.length !== count) return [];
  return large.length === 0 ? texts : texts.map((text) => (text === '+' ? large.shift()! : text));
}
