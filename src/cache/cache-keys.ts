import type { KeySpace } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Request } from '../redis/script.js';

const LETTERS = 'abcdefghijklmnop';

/** The keys that all of a lane's ids share. */
export type SharedKey = 'filter' | 'next-filter' | 'upload' | 'builder';

/** What can be invalidated or held: one id, one tag, or everything. `lua/lib/holds.lua` reads the same forms. */
export const Subject = {
  ALL: '*',
  ANY_TAG: 'any',
  ofId: (key: string): string => `i${key}`,
  ofTag: (tag: string): string => `t${tag}`,
  /** Undefined unless the subject is an id. */
  keyIn: (subject: string): string | undefined => (subject.startsWith('i') ? subject.slice(1) : undefined),
};

/** The Redis names of one cache. */
export class CacheKeys {
  readonly entries: KeySpace;
  readonly leases: KeySpace;
  readonly shared: KeySpace;
  readonly channel: string;
  /** By lane: the generation, the tag log and the holds, which all ids that can share a batch have in common. */
  readonly homes: string[][];

  constructor(redis: RedisLayer, name: string) {
    this.entries = redis.keys('cache', name, 'e');
    this.leases = redis.keys('cache', name, 'l');
    this.shared = redis.keys('cache', name);
    this.channel = redis.channel('cache', name);
    this.homes = Array.from(LETTERS, (_, lane) =>
      ['generation', 'tags', 'holds'].map((key) => this.shared.key(redis.homeOf(lane), key)),
    );
  }

  /** Opens a batch's keys with those of its home, if this is its first entry. */
  addHome({ keys }: Request, lane: number): void {
    if (keys.length === 0) keys.push(...this.homes[lane]!);
  }
}

/** Sends the home's keys, and each lane's shared keys once in a batch, as `lua/lib/lanes.lua` reads them. */
export class LaneWriter {
  private readonly keysByLane: string[][];
  private lettersAt = 0;
  private seen = 0;

  constructor(
    private readonly keys: CacheKeys,
    names: SharedKey[],
  ) {
    this.keysByLane = Array.from(LETTERS, (_, lane) => names.map((name) => keys.shared.key(lane, name)));
  }

  /** Ends a script's preamble. */
  begin(request: Request): void {
    this.lettersAt = request.args.push('') - 1;
    this.seen = 0;
  }

  /** Starts an entry. */
  add(request: Request, lane: number): void {
    (request.args[this.lettersAt] as string) += LETTERS[lane]!;
    this.keys.addHome(request, lane);
    if (this.seen & (1 << lane)) return;
    this.seen |= 1 << lane;
    request.keys.push(...this.keysByLane[lane]!);
  }
}
