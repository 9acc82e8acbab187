import { hash } from 'node:crypto';
import { laneOf, LANES } from '../redis/keys.js';

// Left empty for the header that `lua/lib/bloom.lua` describes.
const HEADER_BYTES = 40;

/** A Bloom filter in memory, one bitmap for each lane, laid out as Redis stores it. */
export class BloomBitmap {
  readonly lanes: Buffer[];
  /** The numbers of bits and of probes, as the header has them. */
  readonly shape: string;

  private readonly bits: number;
  private readonly probes: number;

  constructor(capacity: number, errorRate: number) {
    const bitsPerId = -Math.log(errorRate) / Math.LN2 ** 2;
    // Lanes are not equally full, which matters when they are small.
    const ids = capacity / LANES + 3 * Math.sqrt(capacity / LANES) + 8;
    const bytes = Math.ceil((ids * bitsPerId) / 8);
    this.bits = bytes * 8;
    this.probes = Math.max(1, Math.round(bitsPerId * Math.LN2));
    this.shape = String(this.bits).padStart(10, '0') + String(this.probes).padStart(2, '0');
    this.lanes = Array.from({ length: LANES }, () => Buffer.alloc(HEADER_BYTES + bytes));
  }

  /** SHA-1 only because it is the one hash that Redis's Lua has. */
  add(key: string): void {
    const digest = hash('sha1', key);
    const [start, step] = [parseInt(digest.slice(0, 8), 16), parseInt(digest.slice(8, 16), 16)];
    const bitmap = this.lanes[laneOf(key)]!;
    for (let probe = 0; probe < this.probes; probe++) {
      const position = (start + probe * step + probe * probe) % this.bits;
      bitmap[HEADER_BYTES + (position >>> 3)]! |= 0x80 >>> (position & 7);
    }
  }
}
