import { toMillis } from '../core/duration.js';
import type { Handler } from '../redis/batch.js';
import type { Batcher } from '../redis/batcher.js';
import { laneOf, type KeySpace } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Request } from '../redis/script.js';
import { INSTALL, TAKE } from './lua/generated.js';
import type { Range, Series, SeriesContext } from './series.js';

const UNDATED_IDLE_MS = toMillis('400d');

/** Where Redis keeps a series' range. */
export interface RangeKey {
  readonly lane: number;
  readonly key: string;
}

/** What a refill must know of the range that it extends. */
export interface RangeState {
  readonly epoch: string;
  readonly last: number;
  readonly size: number;
  readonly ageMs: number;
}

/** A plain number is the first value taken. With `low`, it falls to this caller to fetch ahead. */
type Taken =
  | number
  | { status: 'low'; first: number; state: RangeState }
  | { status: 'short'; state: RangeState }
  | { status: 'other-minute'; now: number };

interface Take {
  readonly at: RangeKey;
  readonly count: number;
  readonly minute: number;
}

interface Install {
  readonly at: RangeKey;
  readonly args: (string | number)[];
}

type TakeReply =
  | number
  | [status: 'other-minute', now: number]
  | [
      status: 'refill',
      first: number,
      served: number,
      epoch: string,
      last: number,
      size: number,
      ageMs: number,
    ];

function decodeTake(reply: TakeReply, { count }: Take, position: number): Taken {
  if (typeof reply === 'number') return reply + position * count;
  if (reply[0] === 'other-minute') return { status: 'other-minute', now: reply[1] };
  const [, first, served, epoch, last, size, ageMs] = reply;
  const state = { epoch, last, size, ageMs };
  if (position >= served) return { status: 'short', state };
  return position === 0 ? { status: 'low', first, state } : first + position * count;
}

/** The ranges that one ordered serial keeps in Redis, for all processes to take from. */
export class SharedRanges {
  private readonly keys: KeySpace;
  private readonly takes: Batcher<Take, Taken, TakeReply>;
  private readonly installs: Batcher<Install, unknown>;

  constructor(
    private readonly redis: RedisLayer,
    { name, keepMs = UNDATED_IDLE_MS }: SeriesContext,
  ) {
    const preamble = (request: Request): void => void request.args.push(keepMs);
    this.keys = redis.keys('serial', name, 'range');
    this.takes = redis.batcher({
      script: TAKE,
      effect: 'once',
      preamble,
      mergeBy: ({ at, count }) => (count === 1 ? at.key : `${at.key}\0${count}`),
      encode({ at, count, minute }, request, merged) {
        request.keys.push(at.key);
        request.args.push(count, count * merged.length, minute);
      },
      decode: decodeTake,
    });
    this.installs = redis.batcher({
      script: INSTALL,
      effect: 'repeatable',
      preamble,
      encode({ at, args }: Install, request) {
        request.keys.push(at.key);
        request.args.push(...args);
      },
      decode: (status) => status,
    });
  }

  keyOf({ key, period }: Series): RangeKey {
    // Whoever installs a range has claimed its shapes, for that process's widths only.
    const id = `${period.width}-${period.maxWidth}:${key.id}`;
    const lane = laneOf(`${key.name}:${id}`);
    return { lane, key: this.keys.key(lane, id) };
  }

  isDown({ lane }: RangeKey): boolean {
    return this.redis.isDown(lane);
  }

  /** Takes `count` consecutive values, provided that Redis's clock is in `minute`. -1 is any minute. */
  take<Next = Taken>(
    at: RangeKey,
    count: number,
    minute: number,
    onResult?: Handler<Taken, Next>,
    onError?: Handler<unknown, Next>,
  ): Promise<Next> {
    return this.takes.run(at.lane, { at, count, minute }, onResult, onError);
  }

  async install(at: RangeKey, epoch: string, { first, last }: Range, size: number): Promise<void> {
    await this.installs.run(at.lane, { at, args: [epoch, first, last, size] });
  }
}
