import { toMillis } from '../core/duration.js';
import { OutcomeUnknownError, RedisUnavailableError } from '../core/errors.js';
import { Grouper } from '../core/grouper.js';
import type { Lifecycle } from '../core/lifecycle.js';
import { quote } from '../core/quote.js';
import { repeat } from '../core/repeat.js';
import type { Tx } from '../core/transaction.js';
import type { CounterRank, CounterStore, StoredCounterEvent } from './counter-store.js';
import type { CounterSchema } from './counter.options.js';
import { Flusher } from './flusher.js';
import { Generations } from './generations.js';
import { incrementScript, type Increment } from './increments.js';
import { INCREMENT } from './lua/generated.js';
import { ignoreOutage, Reader } from './reader.js';
import { Recorder } from './recorder.js';
import { ALL_SHARDS, homeOf, HotIds, type Shards, type ShardScript } from './shards.js';
import type { Tally } from './tally.js';

const MAX_ATTEMPTS = 10;
const TOPS_PER_QUERY = 1000;
const FORGET_EVERY_MS = 60_000;

interface Attempt extends Increment {
  readonly attempt: number;
}

/** Totals in a store, with the latest increments in Redis. */
export class StoredTally implements Tally {
  private readonly hotIds = new HotIds();
  private readonly increments: ShardScript<Attempt, boolean>;
  private readonly flusher: Flusher;
  private readonly reader: Reader;
  private readonly recorder: Recorder;
  private readonly tops = new Grouper(TOPS_PER_QUERY, (counts: number[]) => this.rank(counts));

  constructor(
    private readonly counter: string,
    private readonly store: CounterStore,
    options: CounterSchema,
    shards: Shards,
    lifecycle: Lifecycle,
  ) {
    const generations = new Generations(shards);
    this.flusher = new Flusher(counter, generations, store);
    this.reader = new Reader(counter, generations, store);
    this.recorder = new Recorder(counter, store, toMillis(options.keepEventsFor));
    this.increments = incrementScript(shards, {
      script: INCREMENT,
      target: 'open',
      visitorWindowMs: toMillis(options.visitorWindow),
      hotIds: this.hotIds,
      onStale: (call) => this.flushAndRetry(call),
    });
    this.startBackgroundWork(options, lifecycle);
  }

  increment(id: string, amount: number, visitor: string | undefined): Promise<boolean> {
    // A visitor is remembered in one shard, so all processes must take the visit there.
    const shard = visitor === undefined ? this.hotIds.shardFor(id) : homeOf(id);
    return this.increments({ id, shard, amount, visitor, attempt: 1 });
  }

  record(event: StoredCounterEvent, tx: Tx | undefined): Promise<boolean> {
    return this.recorder.record(event, tx);
  }

  read(id: string): Promise<bigint> {
    return this.reader.read(id);
  }

  top(count: number): Promise<CounterRank[]> {
    return this.tops.run(count);
  }

  flush(): Promise<void> {
    return this.flusher.flush();
  }

  private async rank(counts: number[]): Promise<CounterRank[][]> {
    await this.flush().catch(ignoreOutage);
    const ranks = await this.store.top(this.counter, Math.max(...counts));
    return counts.map((count) => ranks.slice(0, count));
  }

  private async flushAndRetry(call: Attempt): Promise<boolean> {
    if (call.attempt === MAX_ATTEMPTS) throw new RedisUnavailableError('it keeps restarting or failing over');
    await this.flusher.flush([call.shard]).catch((error: unknown) => {
      // Whatever became of the flush, the increment is known not to have been applied.
      throw error instanceof OutcomeUnknownError ? new RedisUnavailableError(error.message, error) : error;
    });
    return this.increments({ ...call, attempt: call.attempt + 1 });
  }

  private startBackgroundWork({ flushEvery, keepEventsFor }: CounterSchema, lifecycle: Lifecycle): void {
    const subject = `counter ${quote(this.counter)}`;
    const flushEveryMs = toMillis(flushEvery);
    repeat(lifecycle, `The flush of ${subject}`, flushEveryMs, () => {
      this.hotIds.coolDown();
      // A turn a little shorter than the pause has always ended when its own holder comes back.
      return this.flusher.flush(ALL_SHARDS, Math.floor(flushEveryMs * 0.9));
    });
    const forgetEveryMs = Math.min(toMillis(keepEventsFor), FORGET_EVERY_MS);
    repeat(lifecycle, `Forgetting old events of ${subject}`, forgetEveryMs, () =>
      this.store.forgetEvents?.(lifecycle.stopping),
    );
    lifecycle.onShutdown('release', () =>
      Promise.all([this.recorder.idle(), this.reader.idle(), this.tops.idle()]),
    );
    lifecycle.onShutdown('release', () => this.flush());
  }
}
