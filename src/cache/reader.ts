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
import { Misses, type Answer } from './misses.js';

/** Redis cannot be asked, or has not yet been told of one of this process's writes. */
const UNREACHED = Symbol('unreached');

/** Undefined is a miss. */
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
      return this.read(lookup, (text) => this.valueFrom(lookup, text, began));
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
      lookups.map((lookup, at) => (copies[at] ? Promise.resolve(undefined) : this.read(lookup, asItIs))),
    );
    const loads: Promise<unknown>[] = [];
    const values = lookups.map((lookup, at) => {
      const value = copies[at] ? copies[at]() : this.valueFrom(lookup, texts[at], began);
      if (value instanceof Promise) loads.push(value.then((loaded: unknown) => (values[at] = loaded)));
      return value;
    });
    await Promise.all(loads);
    return values;
  }

  /** The value with at least these fields. */
  async getFields(id: Id, fields: readonly string[]): Promise<unknown> {
    if (this.local) return this.get(id);
    const lookup = lookupOf(id, idText(id));
    const read = { key: lookup.key, lane: lookup.lane, slot: 0, fields: JSON.stringify(fields) };
    return this.read(read, (text) => this.valueFrom(lookup, text, 0));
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

  private read<Next>(lookup: Read, onText: Handler<Text, Next>): Promise<Next> {
    if (this.invalidator.backlog.owes(lookup.lane)) return Promise.resolve(onText(UNREACHED));
    return this.entries.read(lookup, onText, (error) => {
      if (isOutage(error)) return onText(UNREACHED);
      throw error;
    });
  }

  /** The value in the text, or else a promise of the loaded one. */
  private valueFrom(lookup: Lookup, text: Text, began: number): unknown {
    if (text === UNREACHED) return this.load(lookup, this.misses.loadBare(lookup), 'outage', began);
    if (text !== undefined) {
      try {
        return this.accept(lookup, { text, keep: true }, 'redis', began);
      } catch {
        // The claim that follows meets the same entry, and reports it.
      }
    }
    return this.load(lookup, this.misses.resolve(lookup), 'miss', began);
  }

  private async load(
    lookup: Lookup,
    answer: Promise<Answer>,
    source: ReadSource,
    began: number,
  ): Promise<unknown> {
    return this.accept(lookup, await answer, source, began);
  }

  private accept(
    { key, lane }: Lookup,
    { text, keep, source }: Answer,
    usual: ReadSource,
    began: number,
  ): unknown {
    const value = this.codec.decode(text);
    if (keep) this.local?.keep(key, lane, text, began);
    this.announce(source ?? usual);
    return value;
  }
}

function lookupOf(id: Id, key: string, load?: () => unknown): Lookup & Read {
  return { id, key, lane: laneOf(key), load, slot: 0 };
}
