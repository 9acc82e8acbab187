import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { isOutage } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';
import { idText, type Id } from '../core/id.js';
import { outsideCaller } from '../core/outside-caller.js';
import { Subject } from './cache-keys.js';
import { UncacheableValueError } from './cache.errors.js';
import { entryUnreadable, refreshFailed, valueTooLarge, type ReadSource } from './cache.events.js';
import type { Settings } from './cache.options.js';
import { NULL_TEXT, type Codec } from './codec.js';
import { LEASE_MS, type Claim, type Entries, type Storable } from './entries.js';
import { Loader, type Lookup } from './loader.js';

const MAX_TAGS = 100;
export const MAX_FIELDS = 1000;
const LONGEST_POLL_MS = 50;

/** A value's text, and whether the local tier may keep it. */
export interface Answer {
  readonly text: string;
  readonly keep: boolean;
  /** Set when the read turned out not to be a plain miss. */
  readonly source?: ReadSource;
}

interface LeasedLoad {
  readonly lookup: Lookup;
  readonly answer: Promise<Answer>;
}

/** Loads of one id that have no lease. Readers share one only until it starts. */
interface BareLoads {
  next?: Promise<Answer>;
  last: Promise<unknown>;
}

/**
 * Finds the value after a miss. Loads are shared by lease, never by id: a reader joins a load only once Redis
 * has shown it that load's lease, which proves that no invalidation came between.
 */
export class Misses {
  private readonly loader: Loader;
  private readonly leased = new Map<string, LeasedLoad>();
  private readonly bare = new Map<string, BareLoads>();
  private readonly pauses = new Map<string, Promise<unknown>>();
  private renewer?: NodeJS.Timeout;

  constructor(
    private readonly settings: Settings,
    private readonly entries: Entries,
    private readonly codec: Codec,
  ) {
    this.loader = new Loader(settings);
  }

  async resolve(lookup: Lookup): Promise<Answer> {
    const began = performance.now();
    let overwrite = false;
    for (;;) {
      let claim: Claim;
      try {
        claim = await this.entries.claim(lookup, overwrite);
      } catch (error) {
        if (isOutage(error)) return { ...(await this.loadBare(lookup)), source: 'outage' };
        throw error;
      }
      const { status, lease } = claim;
      const text = claim.text !== undefined && this.isReadable(lookup, claim.text) ? claim.text : undefined;

      if (status === 'absent') return { text: NULL_TEXT, keep: false };
      if (status === 'blocked') return { text: (await this.loadBare(lookup)).text, keep: false };
      if (text !== undefined) {
        if (status === 'granted') this.refresh(lookup, lease!);
        return { text, keep: status === 'hit', source: 'redis' };
      }
      if (status === 'granted') return this.loadLeased(lookup, lease!, false);
      overwrite = status === 'hit';
      if (status !== 'leased') continue;

      const ours = this.leased.get(lease ?? '');
      if (ours) return ours.answer;
      // Other processes may fail, or lose their leases, one after another.
      const waited = performance.now() - began;
      if (waited > this.settings.loadTimeoutMs + LEASE_MS) {
        return { text: (await this.loadBare(lookup)).text, keep: false };
      }
      await this.pause(lookup.key, Math.min(2 + waited / 4, LONGEST_POLL_MS));
    }
  }

  /** Loads without Redis. A load in progress may predate a write, so the reader gets the one after it. */
  loadBare(lookup: Lookup): Promise<Answer> {
    const loads = this.bare.get(lookup.key) ?? { last: nextTurn() };
    if (loads.next) return loads.next;
    this.bare.set(lookup.key, loads);
    const answer = loads.last.then(async () => {
      loads.next = undefined;
      const { text, storable } = this.encode(lookup, await this.loader.load(lookup));
      return { text, keep: storable !== undefined };
    });
    const forget = (): void => {
      if (!loads.next) this.bare.delete(lookup.key);
    };
    loads.last = answer.then(forget, forget);
    return (loads.next = answer);
  }

  private isReadable({ key }: Lookup, text: string): boolean {
    try {
      this.codec.decode(text);
      return true;
    } catch (error) {
      entryUnreadable({ cache: this.settings.name, id: key, error });
      return false;
    }
  }

  /** The waiters of one id wake together, so that their claims merge. */
  private pause(key: string, millis: number): Promise<unknown> {
    const pause = this.pauses.get(key) ?? sleep(millis).then(() => this.pauses.delete(key));
    this.pauses.set(key, pause);
    return pause;
  }

  private refresh(lookup: Lookup, lease: string): void {
    this.loadLeased(lookup, lease, true).catch((error: unknown) =>
      refreshFailed({ cache: this.settings.name, id: lookup.key, error }),
    );
  }

  private loadLeased(lookup: Lookup, lease: string, isRefresh: boolean): Promise<Answer> {
    const answer = this.loadAndStore(lookup, lease, isRefresh);
    this.leased.set(lease, { lookup, answer });
    this.renewer ??= outsideCaller(() => setInterval(this.renewLeases, LEASE_MS / 3).unref());
    return answer;
  }

  private async loadAndStore(lookup: Lookup, lease: string, isRefresh: boolean): Promise<Answer> {
    const end = async (settled?: Promise<unknown>): Promise<void> => {
      await settled?.catch(this.report);
      this.leased.delete(lease);
    };
    try {
      const { text, storable } = this.encode(lookup, await this.loader.load(lookup));
      // The callers do not wait for the write: until it lands, a read finds the lease and joins this answer.
      if (storable) void end(this.entries.store(lookup, lease, storable));
      else await end(this.entries.drop(lookup, lease));
      return { text, keep: storable !== undefined };
    } catch (error) {
      // A failed refresh lets its lease lapse, which spaces out the attempts on a failing source.
      await end(isRefresh ? undefined : this.entries.drop(lookup, lease));
      throw error;
    }
  }

  private readonly renewLeases = (): void => {
    for (const [lease, { lookup }] of this.leased) this.entries.renew(lookup, lease).catch(this.report);
    if (this.leased.size > 0) return;
    clearInterval(this.renewer);
    this.renewer = undefined;
  };

  private readonly report = (error: unknown): void => {
    if (!isOutage(error)) backgroundFailed({ task: `Storing in ${this.settings.subject}`, error });
  };

  private encode({ id, key }: Lookup, value: unknown): { text: string; storable?: Storable } {
    const { name, layout, ttlMs, nullTtlMs, staleMs, maxBytes, entity, idOf } = this.settings;
    const text = this.codec.encode(value);
    if (value === null || value === undefined) {
      // Nothing says which tags the row would have, so any tag ends the null.
      const tags = this.settings.tags ? [Subject.ANY_TAG] : [];
      return { text, storable: nullTtlMs > 0 ? { text, tags, freshMs: nullTtlMs, staleMs: 0 } : undefined };
    }
    const hash = layout === 'hash' ? this.codec.encodeHash(value) : undefined;
    const bytes = Buffer.byteLength(text);
    if (bytes > maxBytes || (hash && hash.fields.length > MAX_FIELDS)) {
      valueTooLarge({ cache: name, id: key, bytes });
      return { text };
    }
    // SQL found the row under another spelling of its id, which the entity's writes would never invalidate.
    if (entity && String(idOf!(value) ?? key) !== key) return { text };
    return { text, storable: { text, hash, tags: this.tagsOf(value, id), freshMs: ttlMs, staleMs } };
  }

  private tagsOf(value: unknown, id: Id): string[] {
    const { tags, subject } = this.settings;
    const given: unknown = tags ? tags(value, id) : [];
    if (!Array.isArray(given) || given.length > MAX_TAGS) {
      throw new UncacheableValueError(subject, `tags must return an array of at most ${MAX_TAGS} tags`);
    }
    return given.map((tag: Id) => Subject.ofTag(idText(tag, `${subject}: a tag`)));
  }
}
