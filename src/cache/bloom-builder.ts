import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { toMillis } from '../core/duration.js';
import { idText } from '../core/id.js';
import type { Lifecycle } from '../core/lifecycle.js';
import { repeat } from '../core/repeat.js';
import type { Batcher } from '../redis/batcher.js';
import { LANES } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { BloomBitmap } from './bloom-bitmap.js';
import { Subject, type CacheKeys } from './cache-keys.js';
import { filterBuilt, filterOverfull } from './cache.events.js';
import type { BloomSchema, Settings } from './cache.options.js';
import { BUILD_FILTER } from './lua/generated.js';

const CHECK_EVERY_MS = 500;
const LOCK_MS = 10_000;
const UPLOAD_BYTES = 256 * 1024;
const IDS_PER_TURN = 2048;
// The fleet rests this many times as long as a build took, so that it cannot spend all its time scanning.
const REST_FACTOR = 2;

interface Step {
  readonly step: 'inspect' | 'lock' | 'begin' | 'held' | 'renew' | 'upload' | 'finish';
  readonly build?: string;
  readonly ms: number;
  readonly offset?: number;
  readonly bytes?: Buffer;
}

type Reply = 'done' | 'due' | 'lost' | string[];

/** Keeps a cache's Bloom filter built. Every process checks, and one builds. */
export class BloomBuilder {
  private readonly steps: Batcher<Step & { lane: number }, Reply, Reply>;
  private readonly rebuildMs: number;

  constructor(
    private readonly redis: RedisLayer,
    keys: CacheKeys,
    private readonly lifecycle: Lifecycle,
    private readonly settings: Settings,
    private readonly options: BloomSchema,
  ) {
    this.rebuildMs = toMillis(options.rebuildEvery);
    this.steps = redis.batcher({
      script: BUILD_FILTER,
      effect: 'repeatable',
      weigh: ({ step }) => (step === 'upload' || step === 'finish' ? Infinity : 1),
      encode({ lane, step, build = '', ms, offset = 0, bytes = '' }, request) {
        const own = ['upload', 'builder'].map((name) => keys.shared.key(lane, name));
        request.keys.push(...keys.filters[lane]!, ...own, keys.homes[lane]!.at(-1)!);
        request.args.push(step, build, ms, offset, bytes);
      },
      decode: (reply) => reply,
    });
    repeat(lifecycle, `Building the Bloom filter of ${settings.subject}`, CHECK_EVERY_MS, () =>
      this.buildIfDue(),
    );
  }

  private async buildIfDue(): Promise<void> {
    if (!(await this.isDue())) return;
    // The header's shape is not known before the bitmap is allocated, and the lock does not need it.
    const name = randomBytes(6).toString('hex');
    const lock = (ms: number): Promise<Reply> =>
      this.steps.run(0, { lane: 0, step: 'lock', build: name, ms });
    if ((await lock(LOCK_MS)) === 'lost') return;

    const began = performance.now();
    let restMs = LOCK_MS / 2;
    try {
      if (await this.isDue()) await this.build(name, () => lock(LOCK_MS));
      restMs = 1;
    } finally {
      const tookMs = this.lifecycle.stopping.aborted ? 0 : performance.now() - began;
      await lock(restMs + Math.min(Math.round(REST_FACTOR * tookMs), this.rebuildMs));
    }
  }

  /** A filter lives for two periods, and is due after one. */
  private async isDue(): Promise<boolean> {
    return (await this.inEveryLane({ step: 'inspect', ms: this.rebuildMs })).includes('due');
  }

  private async build(name: string, keepLock: () => Promise<Reply>): Promise<void> {
    const { capacity, errorRate } = this.options;
    const began = performance.now();
    const bitmap = new BloomBitmap(capacity, errorRate);
    const build = name + bitmap.shape;

    // Before the scan starts: from here on, an id that the scan misses is added by its writer.
    if ((await this.inEveryLane({ step: 'begin', build, ms: LOCK_MS })).includes('lost')) return;
    const held = await Promise.all(
      this.redis.homes.map((lane) => this.steps.run(lane, { lane, step: 'held', ms: 0 })),
    );
    for (const subject of held.flat()) {
      const key = Subject.keyIn(subject);
      if (key !== undefined) bitmap.add(key);
    }

    const ids = await this.whileRenewing(build, keepLock, async (stopped) => {
      const count = await this.scan(bitmap, stopped);
      return !stopped.aborted && (await this.upload(bitmap, build)) ? count : undefined;
    });
    if (ids === undefined) return;
    const cache = this.settings.name;
    filterBuilt({ cache, ids, millis: performance.now() - began });
    if (ids > capacity) filterOverfull({ cache, ids, capacity });
  }

  /** Resolves to undefined as soon as the build is lost or the app stops, even if `ids` never answers. */
  private async whileRenewing<Result>(
    build: string,
    keepLock: () => Promise<Reply>,
    work: (stopped: AbortSignal) => Promise<Result>,
  ): Promise<Result | undefined> {
    const stopper = new AbortController();
    const stop = (): void => stopper.abort();
    const renew = async (): Promise<void> => {
      const replies = await Promise.all([
        keepLock(),
        this.inEveryLane({ step: 'renew', build, ms: LOCK_MS }),
      ]);
      if (replies.flat().includes('lost')) stop();
    };
    if (this.lifecycle.stopping.aborted) return undefined;
    this.lifecycle.stopping.addEventListener('abort', stop);
    const renewer = setInterval(() => void renew().catch(stop), LOCK_MS / 5).unref();
    try {
      const stopped = new Promise<undefined>(
        (resolve) => (stopper.signal.onabort = () => resolve(undefined)),
      );
      return await Promise.race([work(stopper.signal), stopped]);
    } finally {
      clearInterval(renewer);
      this.lifecycle.stopping.removeEventListener('abort', stop);
    }
  }

  private async scan(bitmap: BloomBitmap, stopped: AbortSignal): Promise<number> {
    const what = `${this.settings.subject}: each of bloom.ids`;
    let count = 0;
    for await (const id of await this.options.ids()) {
      if (stopped.aborted) break;
      bitmap.add(idText(id, what));
      if (++count % IDS_PER_TURN === 0) await nextTurn();
    }
    return count;
  }

  private async upload({ lanes }: BloomBitmap, build: string): Promise<boolean> {
    const finished = await Promise.all(
      lanes.map(async (bitmap, lane) => {
        for (let offset = 0; offset < bitmap.length; offset += UPLOAD_BYTES) {
          const bytes = bitmap.subarray(offset, offset + UPLOAD_BYTES);
          const reply = await this.steps.run(lane, {
            lane,
            step: 'upload',
            build,
            ms: LOCK_MS,
            offset,
            bytes,
          });
          if (reply === 'lost') return reply;
        }
        return this.steps.run(lane, {
          lane,
          step: 'finish',
          build,
          ms: 2 * this.rebuildMs,
          offset: bitmap.length,
        });
      }),
    );
    return !finished.includes('lost');
  }

  private inEveryLane(step: Step): Promise<Reply[]> {
    return Promise.all(Array.from({ length: LANES }, (_, lane) => this.steps.run(lane, { ...step, lane })));
  }
}
