import { isOutage } from '../../core/errors.js';
import { backgroundFailed } from '../../core/events.js';
import type { RedisLayer } from '../../redis/redis-layer.js';
import type { InventoryKeys } from '../keys.js';
import type { Move } from '../ledger.js';
import { SETTLE } from '../lua/generated.js';
import type { Calls } from '../scripts.js';
import { countedMoves, entriesOf, HOLDS_PER_BATCH, type Ending, type Hold } from './hold.js';

/** What the end of the holds that were made in one second does to one account. */
interface Correction {
  readonly key: string;
  readonly second: number;
  units: number;
  stock: number;
  reserved: number;
  sold: number;
  outdates: boolean;
}

interface Settlement {
  readonly corrections: Correction[];
  readonly marks: string[];
  readonly ending: Ending;
}

function addTo(correction: Correction, { stock, reserved, sold, terms }: Move, ending: Ending): void {
  // As `admit.lua` counts them.
  correction.units += Math.max(Math.abs(stock), Math.abs(sold));
  correction.outdates ||= ending === 'refused' || terms !== undefined;
  // Stock fell on admission, and rises only now.
  correction.stock += Math.max(ending === 'committed' ? stock : -stock, 0);
  if (ending !== 'committed') return;
  correction.reserved += reserved;
  correction.sold += sold;
}

/** Tells Redis how holds ended. */
export class Settler {
  private readonly settlements: Calls<Settlement, unknown>;

  constructor(
    redis: RedisLayer,
    private readonly keys: InventoryKeys,
  ) {
    this.settlements = redis.batcher({
      script: SETTLE,
      effect: 'once',
      batchSize: HOLDS_PER_BATCH,
      weigh: ({ corrections }) => corrections.length || 1,
      encode({ corrections, marks, ending }, request) {
        request.keys.push(...marks);
        request.args.push(marks.length, corrections.length, ending);
        for (const { key, second, units, stock, reserved, sold, outdates } of corrections) {
          request.keys.push(key);
          request.args.push(second, -units, stock, reserved, sold, Number(outdates));
        }
      },
      decode: () => undefined,
    });
  }

  /** Never rejects: the store has decided, and a hold that is not settled runs out. */
  async settle(holds: Hold[], ending: Ending): Promise<void> {
    const settlements =
      ending === 'committed' ? this.summed(holds) : holds.map((hold) => this.undone(hold, ending));
    try {
      await Promise.all(settlements.map((settlement) => this.settlements.run(this.keys.lane, settlement)));
    } catch (error) {
      if (!isOutage(error)) backgroundFailed({ task: 'Settling stock', error });
    }
  }

  /** Committed marks stay, and send a prompt retry to its entry before it can hold any units. */
  private summed(holds: Hold[]): Settlement[] {
    const ending = 'committed';
    const all = this.correctionsOf(holds, ending);
    const settlements: Settlement[] = [];
    while (all.length > 0)
      settlements.push({ corrections: all.splice(0, HOLDS_PER_BATCH), marks: [], ending });
    return settlements;
  }

  /** Marks and units go together, or a waiting retry could be refused for want of its own units. */
  private undone(hold: Hold, ending: Ending): Settlement {
    const marks = entriesOf(hold).map(({ id, entry }) => this.keys.entry(id, entry.revision));
    return { corrections: this.correctionsOf([hold], ending), marks, ending };
  }

  private correctionsOf(holds: Hold[], ending: Ending): Correction[] {
    const corrections: Correction[] = [];
    const latest = new Map<string, Correction>();
    const correctionOf = (second: number, sku: string, buyer?: string): Correction => {
      const name = buyer === undefined ? sku : `${sku}\0${buyer}`;
      let correction = latest.get(name);
      if (correction?.second !== second) {
        const key = this.keys.account(sku, buyer);
        correction = { key, second, units: 0, stock: 0, reserved: 0, sold: 0, outdates: false };
        corrections.push(correction);
        latest.set(name, correction);
      }
      return correction;
    };
    for (const hold of holds) {
      const second = Math.floor(hold.stamp.at / 1000);
      for (const move of countedMoves(hold)) {
        addTo(correctionOf(second, move.sku), move, ending);
        if (move.buyer !== undefined) addTo(correctionOf(second, move.sku, move.buyer), move, ending);
      }
    }
    return corrections;
  }
}
