import { idText, type Id } from '../core/id.js';
import { outsideCaller } from '../core/outside-caller.js';
import { CacheLoadTimeoutError, CacheOverloadedError, UncacheableValueError } from './cache.errors.js';
import { cacheLoaded } from './cache.events.js';
import type { Settings } from './cache.options.js';

const MAX_WAITING = 100_000;
const MAX_IDS_IN_QUERY = 1000;

/** A caller's read of one id. A decorated method brings its own `load`. */
export interface Lookup {
  readonly id: Id;
  readonly key: string;
  readonly lane: number;
  readonly load?: () => unknown;
}

interface Job {
  readonly lookup: Lookup;
  readonly queuedAt: number;
  readonly resolve: (value: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/** Calls the user's loaders: a bounded number at once, each within a time limit, many ids together if it can. */
export class Loader {
  // A queue from two stacks, because `shift` on a long array copies it.
  private arriving: Job[] = [];
  private leaving: Job[] = [];
  private running = 0;
  private scheduled = false;

  constructor(private readonly settings: Settings) {}

  load(lookup: Lookup): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.arriving.length + this.leaving.length >= MAX_WAITING) {
        throw new CacheOverloadedError(this.settings.subject);
      }
      this.arriving.push({ lookup, queuedAt: performance.now(), resolve, reject });
      if (this.scheduled) return;
      this.scheduled = true;
      (this.settings.loadMany ? setImmediate : queueMicrotask)(this.startWaiting);
    });
  }

  private readonly startWaiting = (): void => {
    this.scheduled = false;
    while (this.running < this.settings.concurrency) {
      const jobs = this.take(this.settings.loadMany ? MAX_IDS_IN_QUERY : 1);
      if (jobs.length === 0) return;
      outsideCaller(() => this.start(jobs));
    }
  };

  private take(count: number): Job[] {
    const jobs: Job[] = [];
    const oldest = performance.now() - this.settings.loadTimeoutMs;
    while (jobs.length < count) {
      if (this.leaving.length === 0) [this.leaving, this.arriving] = [this.arriving.reverse(), this.leaving];
      const job = this.leaving.pop();
      if (!job) break;
      if (job.queuedAt >= oldest) jobs.push(job);
      else job.reject(new CacheOverloadedError(this.settings.subject));
    }
    return jobs;
  }

  private start(jobs: Job[]): void {
    const { name, subject, loadTimeoutMs } = this.settings;
    const began = performance.now();
    let ended = false;
    const end = (settle: (job: Job, index: number) => void): void => {
      if (ended) return;
      ended = true;
      clearTimeout(timer);
      jobs.forEach(settle);
      cacheLoaded({ cache: name, ids: jobs.length, millis: performance.now() - began });
      this.running--;
      this.startWaiting();
    };
    const fail = (error: unknown): void => end((job) => job.reject(error));
    const timer = setTimeout(() => fail(new CacheLoadTimeoutError(subject, loadTimeoutMs)), loadTimeoutMs);
    this.running++;
    this.query(jobs.map((job) => job.lookup)).then(
      (values) => end((job, at) => job.resolve(values[at])),
      fail,
    );
  }

  private async query(lookups: Lookup[]): Promise<unknown[]> {
    const { load, loadMany } = this.settings;
    const first = lookups[0]!;
    if (first.load) return [await first.load()];
    if (load && lookups.length === 1) return [(await load(first.id)) ?? null];

    const ids = new Map(lookups.map(({ key, id }) => [key, id]));
    const found = this.byKey(await loadMany!([...ids.values()]));
    // SQL may match an id that is spelled another way, such as '07' or in another case. Alone, it is plain whose row it is.
    if ([...found.keys()].some((key) => !ids.has(key))) {
      if (lookups.length === 1 && found.size === 1) return [[...found.values()][0] ?? null];
      for (const lookup of lookups.length > 1 ? lookups : []) {
        if (!found.has(lookup.key)) found.set(lookup.key, (await this.query([lookup]))[0]);
      }
    }
    return lookups.map(({ key }) => found.get(key) ?? null);
  }

  private byKey(result: unknown): Map<string, unknown> {
    const { idOf, subject } = this.settings;
    let pairs: [Id | undefined, unknown][];
    if (result instanceof Map) pairs = [...(result as Map<Id, unknown>)];
    else if (Array.isArray(result) && idOf) pairs = result.filter(Boolean).map((row) => [idOf(row), row]);
    else
      throw new UncacheableValueError(
        subject,
        'loadMany must return a Map by id, or rows along with the idOf option',
      );
    return new Map(pairs.map(([id, value]) => [idText(id!, `${subject}: an id from loadMany`), value]));
  }
}
