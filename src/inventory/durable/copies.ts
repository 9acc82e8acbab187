import { setTimeout as sleep } from 'node:timers/promises';
import { OutcomeUnknownError, RedisUnavailableError, StoreUnavailableError } from '../../core/errors.js';
import type { RedisLayer } from '../../redis/redis-layer.js';
import type { BuyerKey, InventoryRows } from '../inventory.store.js';
import type { InventoryKeys } from '../keys.js';
import { CLAIM, INSTALL, OUTDATE } from '../lua/generated.js';
import { termsForLua, type Calls, type Figures } from '../scripts.js';
import { Coalescer } from './coalescer.js';

const LEASE_MS = 2000;
const GIVE_UP_MS = 5 * LEASE_MS;
const POLL_MS = 3;
// However many made-up SKUs are asked for, they share one query in this time.
const UNKNOWN_SKU_REST_MS = 25;

const NOTHING = { stock: 0, reserved: 0, sold: 0 };

export interface CopyTimes {
  readonly refreshMs: number;
  readonly holdMs: number;
}

/** Whatever Redis did with a call, the store has not been changed, so the caller may safely try again. */
export function asNotApplied(error: unknown): never {
  throw error instanceof OutcomeUnknownError ? new RedisUnavailableError('it did not answer', error) : error;
}

/** Redis's copies of the store's rows. One caller in the whole fleet loads a copy that is not fresh. */
export class Copies {
  private readonly claims: Calls<[key: string, token: string], Figures | 'load' | 'wait'>;
  private readonly installs: Calls<[key: string, token: string, row: string], Figures | 'wait'>;
  private readonly outdatings: Calls<[key: string], unknown>;
  private readonly items: Coalescer<string, object>;
  private readonly buyers: Coalescer<BuyerKey, object>;
  private readonly loading = new Map<string, Promise<unknown>>();
  private tokens = 0;

  constructor(
    private readonly redis: RedisLayer,
    private readonly keys: InventoryKeys,
    rows: InventoryRows,
    { refreshMs, holdMs }: CopyTimes,
  ) {
    // A copy outlives every hold that it can have.
    const lifetimeMs = refreshMs + holdMs + LEASE_MS;
    const batcher = <Call extends [string, ...string[]], Reply>(
      script: typeof CLAIM,
      ...preamble: number[]
    ): Calls<Call, Reply> =>
      redis.batcher({
        script,
        effect: 'repeatable',
        mergeBy: ([key, token = '']) => (script === INSTALL ? token : key),
        preamble: (request) => void request.args.push(...preamble),
        encode([key, ...args], request) {
          request.keys.push(key);
          request.args.push(...args);
        },
        // Of the calls that share an entry, the first holds the lease.
        decode: (reply: Reply, _, position) => (position > 0 && reply === 'load' ? ('wait' as Reply) : reply),
      });
    this.claims = batcher(CLAIM, LEASE_MS, lifetimeMs);
    this.installs = batcher(INSTALL, refreshMs, holdMs, lifetimeMs);
    this.outdatings = batcher(OUTDATE);

    this.items = new Coalescer<string, object>(async (skus) => {
      const items = await rows.items(skus);
      if (skus.some((sku) => !items.has(sku))) this.items.rest(UNKNOWN_SKU_REST_MS);
      return skus.map((sku) => {
        const item = items.get(sku);
        if (!item) return NOTHING;
        const { stock, reserved, sold, price, perBuyer } = item;
        return { stock, reserved, sold, terms: termsForLua({ price, perBuyer }) };
      });
    });
    this.buyers = new Coalescer<BuyerKey, object>(async (buyers) =>
      (await rows.bought(buyers)).map((units) => ({ ...NOTHING, stock: -units })),
    );
  }

  /** The fresh figures of a SKU, or of one buyer of it. */
  async read(sku: string, buyer?: string): Promise<Figures> {
    const key = this.keys.account(sku, buyer);
    const giveUpAt = performance.now() + GIVE_UP_MS;
    do {
      const token = `${this.redis.clientId}.${++this.tokens}`;
      let reply = await this.claims.run(this.keys.lane, [key, token]).catch(asNotApplied);
      if (reply === 'load') {
        const load = this.load(
          key,
          token,
          buyer === undefined ? this.items.run(sku) : this.buyers.run({ sku, buyer }),
        );
        this.loading.set(key, load);
        reply = await load.finally(() => this.loading.delete(key));
      }
      if (reply !== 'wait') return reply;
      await (this.loading.get(key) ?? sleep(POLL_MS));
    } while (performance.now() < giveUpAt);
    throw new StoreUnavailableError(`no process could read a row within ${LEASE_MS} ms`);
  }

  async outdate(sku: string): Promise<void> {
    await this.outdatings.run(this.keys.lane, [this.keys.account(sku)]).catch(asNotApplied);
  }

  private async load(key: string, token: string, row: Promise<object>): Promise<Figures | 'wait'> {
    try {
      return await this.installs.run(this.keys.lane, [key, token, JSON.stringify(await row)]);
    } catch (error) {
      // Frees the lease, which otherwise keeps others waiting until it runs out.
      this.outdatings.run(this.keys.lane, [key]).catch(() => undefined);
      return asNotApplied(error);
    }
  }
}
