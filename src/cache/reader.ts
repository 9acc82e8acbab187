import { isOutage } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import type { Handler } from '../redis/batch.js';
import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { cacheRead, type ReadSource } from './cache.events.js';
import type { Settings } from './cache.options.js';
import type { Codec } from './codec.js';
import type { Copier } from './copier.js';
import { Entries, type Read } from './entries.js';
import type { Invalidator } from './invalidator.js';
import type { Lookup } from './loader.js';
import { LocalTier } from './local-tier.js';
import { Misses } from './misses.js';

/** Redis has no usable entry. */
const MISS = Symbol('miss');
/** Redis cannot be asked, or has not yet been told of one of this process's writes. */
const UNREACHED = Symbol('unreached');

type Text = string | undefined | typeof UNREACHED;

const asItIs = (text: Text): Text => text;

/** The way of a read: the local tier, then Redis, then the loader. */
export class Reader {
  private readonly entries: Entries;
  private readonly misses: Misses;
  private readonly local?: LocalTier;
  private listening = false;

  constructor(
    private readonly redis: RedisLayer,
    private readonly invalidator: Invalidator,
    private readonly codec: Codec,
    private readonly settings: Settings,
  ) {
    this.entries = new Entries(redis, invalidator.keys, settings);
    this.misses = new Misses(settings, this.entries, codec);
    this.local = settings.local && new LocalTier(settings.local, settings, codec);
    invalidator.serve(settings, this.local);
  }

  get(id: Id, load?: () => unknown): Promise<unknown> {
    try {
      const key = idText(id);
      const copy = this.findLocal(key);
      if (copy) return Promise.resolve(copy());
      const lookup = lookupOf(id, key, load);
      const began = this.begin();
      return this.read(
        lookup,
        (text) => {
          const value = this.accept(lookup, text, began);
          return value === MISS ? this.load(lookup, MISS, began) : value;
        },
        (error: unknown) => this.load(lookup, unreached(error), began),
      );
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** Reads every id before it loads any, so that the misses reach `loadMany` together. */
  async getMany(ids: Id[]): Promise<unknown[]> {
    const lookups = ids.map((id) => lookupOf(id, idText(id)));
    const began = this.begin();
    const copies = lookups.map(({ key }) => this.findLocal(key));
    const texts = await Promise.all(
      lookups.map((lookup, at) => (copies[at] ? Promise.resolve(undefined) : this.readText(lookup))),
    );
    const loads: Promise<unknown>[] = [];
    const values = lookups.map((lookup, at) => {
      const text = texts[at];
      const value = copies[at] ? copies[at]() : text === UNREACHED ? text : this.accept(lookup, text, began);
      if (value === MISS || value === UNREACHED) {
        loads.push(this.load(lookup, value, began).then((loaded) => (values[at] = loaded)));
      }
      return value;
    });
    await Promise.all(loads);
    return values;
  }

  /** The value with at least these fields. */
  async getFields(id: Id, fields: readonly string[]): Promise<unknown> {
    if (this.local) return this.get(id);
    const lookup = lookupOf(id, idText(id));
    const text = await this.readText({
      key: lookup.key,
      lane: lookup.lane,
      slot: 0,
      fields: JSON.stringify(fields),
    });
    const value = text === UNREACHED ? text : this.accept(lookup, text, 0);
    return value === MISS || value === UNREACHED ? this.load(lookup, value, 0) : value;
  }

  private findLocal(key: string): Copier | undefined {
    const copier = this.local?.find(key);
    if (copier) this.announce('local');
    return copier;
  }

  private announce(source: ReadSource): void {
    if (cacheRead.channel.hasSubscribers) cacheRead({ cache: this.settings.name, source });
  }

  private begin(): number {
    if (!this.local) return 0;
    if (!this.listening) this.redis.listen(this.invalidator.keys.channel, this.local);
    this.listening = true;
    return performance.now();
  }

  private read<Next>(
    lookup: Read,
    onResult: Handler<string | undefined, Next>,
    onError: Handler<unknown, Next>,
  ): Promise<Next> {
    const owed = this.invalidator.backlog.failureIn(lookup.lane);
    return owed ? Promise.resolve(onError(owed)) : this.entries.read(lookup, onResult, onError);
  }

  private readText(lookup: Read): Promise<Text> {
    return this.read<Text>(lookup, asItIs, unreached);
  }

  private accept({ key, lane }: Lookup, text: string | undefined, began: number): unknown {
    if (text === undefined) return MISS;
    try {
      const value = this.codec.decode(text);
      this.local?.keep(key, lane, text, began);
      this.announce('redis');
      return value;
    } catch {
      // The claim that follows meets the same entry, and reports it.
      return MISS;
    }
  }

  private async load(lookup: Lookup, why: symbol, began: number): Promise<unknown> {
    const { text, keep, source } = await (why === MISS
      ? this.misses.resolve(lookup)
      : this.misses.loadBare(lookup));
    this.announce(source ?? (why === MISS ? 'miss' : 'outage'));
    if (keep) this.local?.keep(lookup.key, lookup.lane, text, began);
    return this.codec.decode(text);
  }
}

function lookupOf(id: Id, key: string, load?: () => unknown): Lookup & Read {
  return { id, key, lane: laneOf(key), load, slot: 0 };
}

function unreached(error: unknown): typeof UNREACHED {
  if (isOutage(error)) return UNREACHED;
  throw error;
}
