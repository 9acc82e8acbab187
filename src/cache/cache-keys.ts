import type { KeySpace } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Request } from '../redis/script.js';

const LETTERS = 'abcdefghijklmnop';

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
  /** By lane: the Bloom filter, and the one being built. */
  readonly filters: string[][];

  constructor(
    private readonly redis: RedisLayer,
    name: string,
  ) {
    this.entries = redis.keys('cache', name, 'e');
    this.leases = redis.keys('cache', name, 'l');
    this.shared = redis.keys('cache', name);
    this.channel = redis.channel('cache', name);
    this.homes = Array.from(LETTERS, (_, lane) =>
      ['generation', 'tags', 'holds'].map((key) => this.shared.key(redis.homeOf(lane), key)),
    );
    this.filters = Array.from(LETTERS, (_, lane) =>
      ['filter', 'next-filter'].map((key) => this.shared.key(lane, key)),
    );
  }

  /** What a clear deletes in one home: the generation, the tag log and each lane's filters. */
  clearedIn(home: number): string[] {
    const filters = this.filters.filter((_, lane) => this.redis.homeOf(lane) === home);
    return this.homes[home]!.slice(0, 2).concat(...filters);
  }

  /** Opens a batch's keys with those of its home, if this is its first entry. */
  addHome({ keys }: Request, lane: number): void {
    if (keys.length === 0) keys.push(...this.homes[lane]!);
  }
}

/** Sends each lane's Bloom filter once in a batch, as `lua/lib/lanes.lua` reads them. */
export class FilterWriter {
  private lettersAt = 0;
  private seen = 0;

  constructor(private readonly keys: CacheKeys) {}

  /** Ends a script's preamble. */
  begin(request: Request): void {
    this.lettersAt = request.args.push('') - 1;
    this.seen = 0;
  }

  /** Starts an entry, after its home. */
  add(request: Request, lane: number): void {
    (request.args[this.lettersAt] as string) += LETTERS[lane]!;
    if (this.seen & (1 << lane)) return;
    this.seen |= 1 << lane;
    request.keys.push(this.keys.filters[lane]![0]!);
  }
}
