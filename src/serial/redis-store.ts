import type { Batcher } from '../redis/batcher.js';
import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { NOW, SWAP } from './lua/generated.js';
import type { SerialKey, SerialRow, SerialStore } from './serial.store.js';

const NO_ROW: SerialRow = { last: 0, owner: '', first: 0 };

interface Swap {
  readonly key: string;
  readonly args: (string | number)[];
}

type SwapReply = [status: 'swapped'] | [status: 'differs', found: string];

/** The store behind `durability: 'redis'`. Its clock also dates the numbers that a process issues by itself. */
export class RedisSerialStore implements SerialStore {
  private readonly clock: Batcher<undefined, number, number>;
  private readonly swaps: Batcher<Swap, SwapReply, SwapReply>;

  constructor(private readonly redis: RedisLayer) {
    this.clock = redis.batcher({
      script: NOW,
      effect: 'read',
      mergeBy: () => '',
      encode: () => undefined,
      decode: (now: number) => now,
    });
    this.swaps = redis.batcher({
      script: SWAP,
      effect: 'once',
      encode({ key, args }: Swap, request) {
        request.keys.push(key);
        request.args.push(...args);
      },
      decode: (reply: SwapReply) => reply,
    });
  }

  now(): Promise<number> {
    return this.clock.run(0, undefined);
  }

  async update(key: SerialKey, change: (row: SerialRow) => SerialRow): Promise<void> {
    await this.replace('row', key, (text) =>
      JSON.stringify(change(text ? (JSON.parse(text) as SerialRow) : NO_ROW)),
    );
  }

  claim(key: SerialKey, layout: string): Promise<string> {
    return this.replace('shape', key, (earlier) => earlier || layout);
  }

  private async replace(kind: string, at: SerialKey, change: (text: string) => string): Promise<string> {
    const lane = laneOf(at.name);
    const key = this.redis.keys('serial', at.name, kind).key(lane, at.id);
    for (let expected = ''; ;) {
      const text = change(expected);
      const reply = await this.swaps.run(lane, { key, args: [expected, text, at.keepMs ?? 0] });
      if (reply[0] === 'swapped') return text;
      expected = reply[1];
    }
  }
}
