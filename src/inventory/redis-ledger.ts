import { UsageError } from '../core/errors.js';
import type { Tx } from '../core/transaction.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { StockItem, NewStockItem } from './inventory.js';
import type { EntryTask } from './inventory.store.js';
import type { InventoryKeys } from './keys.js';
import type { Entry, Ledger, Posting, Verdict } from './ledger.js';
import { CREATE, DUE, POST, READ } from './lua/generated.js';
import { postingOperation, trials } from './posting-operation.js';
import { itemOf, redisClock, termsText, type Calls, type Figures } from './scripts.js';

function txUnsupported(): UsageError {
  return new UsageError(
    'TX_UNSUPPORTED',
    "An inventory with durability 'redis' cannot commit together with SQL, so it takes no tx. Use the " +
      'default durability, or reserve before the transaction and confirm after it.',
  );
}

/** The ledger of `durability: 'redis'`: each posting is one script entry, and final. */
export class RedisLedger implements Ledger {
  readonly now: () => Promise<number>;

  private readonly postings: Calls<Posting, unknown>;
  private readonly trials: Calls<Posting, unknown>;
  private readonly reads: Calls<[kind: 'item' | 'entry', key: string], unknown>;
  private readonly creations: Calls<[string, Required<NewStockItem>], boolean>;
  private readonly listings: Calls<[EntryTask, number], string[]>;

  constructor(
    redis: RedisLayer,
    private readonly keys: InventoryKeys,
    holdMs: number,
  ) {
    const idOffset = Buffer.byteLength(keys.entry(''));
    this.now = redisClock(redis, keys);
    this.trials = trials(redis, keys);
    this.postings = redis.batcher({
      ...postingOperation(keys),
      script: POST,
      preamble(request) {
        request.keys.push(keys.due('expire'), keys.due('report'));
        request.args.push(idOffset);
      },
    });
    this.reads = redis.batcher({
      script: READ,
      effect: 'read',
      mergeBy: ([, key]) => key,
      encode([kind, key], request) {
        request.keys.push(key);
        request.args.push(kind);
      },
      decode: (reply) => reply,
    });
    this.creations = redis.batcher({
      script: CREATE,
      effect: 'once',
      encode([sku, item], request) {
        request.keys.push(keys.account(sku));
        request.args.push(item.stock, termsText(item));
      },
      decode: (status) => status === 'created',
    });
    this.listings = redis.batcher({
      script: DUE,
      effect: 'repeatable',
      encode([task, limit], request) {
        request.keys.push(keys.due(task));
        request.args.push(limit, holdMs);
      },
      decode: (ids: string[]) => ids,
    });
  }

  post(posting: Posting): Promise<Verdict> {
    // Nothing here is a copy, so nothing is stale.
    return this.postings.run<Verdict>(this.keys.lane, posting);
  }

  judge(posting: Posting): Promise<Verdict> {
    return this.trials.run<Verdict>(this.keys.lane, posting);
  }

  async entry(id: string): Promise<Entry | undefined> {
    const body = await this.reads.run<string | null>(this.keys.lane, ['entry', this.keys.entry(id)]);
    return body === null ? undefined : (JSON.parse(body) as Entry);
  }

  item(sku: string): Promise<StockItem | null> {
    return this.reads.run(this.keys.lane, ['item', this.keys.account(sku)], (figures) =>
      itemOf(figures as Figures),
    );
  }

  create(sku: string, item: Required<NewStockItem>, tx?: Tx): Promise<boolean> {
    return tx === undefined ? this.creations.run(this.keys.lane, [sku, item]) : this.within();
  }

  within(): Promise<never> {
    return Promise.reject(txUnsupported());
  }

  due(task: EntryTask, limit: number): Promise<string[]> {
    return this.listings.run(this.keys.lane, [task, limit]);
  }

  /** There is no row to read again. */
  resync(): Promise<void> {
    return Promise.resolve();
  }

  /** Redis expires the entries by itself. */
  prune(): Promise<number> {
    return Promise.resolve(0);
  }
}
