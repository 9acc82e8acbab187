import { setTimeout as sleep } from 'node:timers/promises';
import { OutcomeUnknownError, RedisUnavailableError, StoreUnavailableError } from '../../core/errors.js';
import { Grouper } from '../../core/grouper.js';
import type { Operation } from '../../redis/operation.js';
import type { RedisLayer } from '../../redis/redis-layer.js';
import type { Script } from '../../redis/script.js';
import type { StockItem } from '../inventory.js';
import type { BuyerKey, InventoryRows } from '../inventory.store.js';
import type { InventoryKeys } from '../keys.js';
import { CLAIM, INSTALL, OUTDATE } from '../lua/generated.js';
import { itemOf, termsText, type Calls, type Figures } from '../scripts.js';
import { GROUP_SIZE, sharedReads } from './shared-reads.js';

const LEASE_MS = 2000;
const GIVE_UP_MS = 5 * LEASE_MS;
const POLL_MS = 3;
const UNKNOWN_SKU_REST_MS = 25;

const NOTHING = { stock: 0, reserved: 0, sold: 0 };

/** A token is the lease to load the copy. */
type Claimed = Figures | 'wait' | [token: string];

export interface CopyTimes {
  readonly refreshMs: number;
  readonly holdMs: number;
}

/** Whatever Redis did with a call, the store has not been changed, so the caller may safely try again. */
export function asNotApplied(error: unknown): never {
  throw error instanceof OutcomeUnknownError ? new RedisUnavailableError('it did not answer', error) : error;
}

/** A script whose entries are a key and its arguments. */
function operation<Call extends [string, ...string[]], Reply>(
  script: Script,
  ...preamble: number[]
): Operation<Call, Reply, Reply> {
  return {
    script,
    effect: 'repeatable',
    preamble: (request) => void request.args.push(...preamble),
    encode([key, ...args], request) {
      request.keys.push(key);
      request.args.push(...args);
    },
    decode: (reply) => reply,
  };
}

/** Redis's copies of the store's rows. One caller in the whole fleet loads a copy that is not fresh. */
export class Copies {
  private readonly claims: Calls<string, Claimed>;
  private readonly installs: Calls<[key: string, token: string, row: string], Figures | 'wait'>;
  private readonly outdatings: Calls<[key: string], unknown>;
  private readonly items: Grouper<string, StockItem | undefined>;
  private readonly buyers: Grouper<BuyerKey, number>;
  private readonly loading = new Map<string, Promise<unknown>>();
  private readonly refreshing = new Map<string, Promise<unknown>>();

  constructor(
    redis: RedisLayer,
    private readonly keys: InventoryKeys,
    rows: InventoryRows,
    { refreshMs, holdMs }: CopyTimes,
  ) {
    // A copy outlives every hold that it can have.
    const lifetimeMs = refreshMs + holdMs + LEASE_MS;
    let tokens = 0;
    this.claims = redis.batcher({
      script: CLAIM,
      effect: 'repeatable',
      // Each script call asks for the server's history, which costs as much as a dozen reads.
      batchSize: 128,
      mergeBy: (key) => key,
      preamble: ({ args }) => args.push(LEASE_MS, lifetimeMs, `${redis.clientId}.${++tokens}`),
      encode: (key, request) => request.keys.push(key),
      // Of the calls that share an entry, the first holds the lease.
      decode: (reply: Claimed, _, position) => (position > 0 && Array.isArray(reply) ? 'wait' : reply),
    });
    this.installs = redis.batcher(operation(INSTALL, refreshMs, holdMs, lifetimeMs));
    this.outdatings = redis.batcher(operation(OUTDATE));
    this.items = sharedReads((skus) => rows.items(skus), UNKNOWN_SKU_REST_MS);
    this.buyers = new Grouper(GROUP_SIZE, (buyers: BuyerKey[]) => rows.bought(buyers));
  }

  /** A SKU as its fresh copy has it. For one buyer of it, this only makes the copy fresh. */
  read(sku: string, buyer?: string): Promise<StockItem | null> {
    return this.claims.run(
      this.keys.lane,
      this.keys.account(sku, buyer),
      (reply) =>
        reply === 'wait' || Array.isArray(reply) ? this.onceLoaded(reply, sku, buyer) : itemOf(reply),
      asNotApplied,
    );
  }

  /** Makes a copy fresh. Unlike a `read`, it may join one that began earlier. */
  refresh(sku: string, buyer?: string): Promise<unknown> {
    const key = this.keys.account(sku, buyer);
    const read = this.refreshing.get(key) ?? this.read(sku, buyer).finally(() => this.refreshing.delete(key));
    this.refreshing.set(key, read);
    return read;
  }

  async outdate(sku: string): Promise<void> {
    await this.outdatings.run(this.keys.lane, [this.keys.account(sku)]).catch(asNotApplied);
  }

  private async onceLoaded(reply: Claimed, sku: string, buyer?: string): Promise<StockItem | null> {
    const key = this.keys.account(sku, buyer);
    const giveUpAt = performance.now() + GIVE_UP_MS;
    for (;;) {
      if (Array.isArray(reply)) {
        const load = this.load(key, reply[0], this.rowOf(sku, buyer));
        this.loading.set(key, load);
        reply = await load.finally(() => this.loading.delete(key));
      }
      if (reply !== 'wait') return itemOf(reply);
      await (this.loading.get(key) ?? sleep(POLL_MS));
      if (performance.now() >= giveUpAt)
        throw new StoreUnavailableError(`no process could read a row within ${LEASE_MS} ms`);
      reply = await this.claims.run(this.keys.lane, key).catch(asNotApplied);
    }
  }

  /** The row as `install.lua` reads it. */
  private async rowOf(sku: string, buyer?: string): Promise<object> {
    if (buyer !== undefined) return { ...NOTHING, stock: -(await this.buyers.run({ sku, buyer })) };
    const item = await this.items.run(sku);
    if (!item) return NOTHING;
    const { stock, reserved, sold } = item;
    return { stock, reserved, sold, terms: termsText(item) };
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
