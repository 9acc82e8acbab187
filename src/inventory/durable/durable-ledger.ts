import { isOutage, OutcomeUnknownError } from '../../core/errors.js';
import { Grouper } from '../../core/grouper.js';
import type { Lifecycle } from '../../core/lifecycle.js';
import { NotInTransactionError, type Transactions, type Tx } from '../../core/transaction.js';
import type { RedisLayer } from '../../redis/redis-layer.js';
import { StockConflictError } from '../inventory.errors.js';
import { stockConflict } from '../inventory.events.js';
import type { StockItem, NewStockItem } from '../inventory.js';
import type { EntryTask, InventoryRows } from '../inventory.store.js';
import type { InventoryKeys } from '../keys.js';
import type { Entry, Journal, Ledger, Posting, Verdict } from '../ledger.js';
import { redisClock } from '../scripts.js';
import { changesOf } from './changes.js';
import { Copies, type CopyTimes } from './copies.js';
import { Enlistment, type Participant } from './enlistment.js';
import { Gate } from './gate.js';
import type { Ending, Hold } from './hold.js';
import { Settler } from './settler.js';
import { GROUP_SIZE, sharedReads } from './shared-reads.js';

interface DurableLedgerOptions extends CopyTimes {
  readonly name: string;
  readonly redis: RedisLayer;
  readonly keys: InventoryKeys;
  readonly rows: InventoryRows;
  readonly transactions: Transactions;
  readonly lifecycle: Lifecycle;
}

/** Besides a conflict, the amount of an `adjust` or the price of an `update` may not fit its column. */
function mayBeOneHoldsFault(error: unknown, holds: Hold[]): boolean {
  if (error instanceof StockConflictError) return true;
  const isEdit = ({ posting }: Hold): boolean =>
    !posting.shape && posting.moves.some((move) => !move.followUp);
  return !(error instanceof OutcomeUnknownError) && holds.some(isEdit);
}

/** The default ledger: Redis admits a posting, the store decides it, and Redis is told how it ended. */
export class DurableLedger implements Ledger, Participant {
  readonly name: string;
  readonly now: () => Promise<number>;

  private readonly rows: InventoryRows;
  private readonly transactions: Transactions;
  private readonly copies: Copies;
  private readonly gate: Gate;
  private readonly settler: Settler;
  private readonly lookups = sharedReads((ids) => this.rows.entries(ids));
  private readonly groups = new Grouper(GROUP_SIZE, (holds: Hold[]) => this.commit(holds));
  // Postings that move no units queue apart: a late `confirm` makes one while its caller may have a SKU's row locked.
  private readonly entryGroups = new Grouper(GROUP_SIZE, (holds: Hold[]) => this.commit(holds));

  constructor(options: DurableLedgerOptions) {
    const { redis, keys, rows } = options;
    this.name = options.name;
    this.rows = rows;
    this.transactions = options.transactions;
    this.now = redisClock(redis, keys);
    this.copies = new Copies(redis, keys, rows, options);
    this.gate = new Gate(redis, keys, this.copies, options.holdMs);
    this.settler = new Settler(redis, keys);
    options.lifecycle.onShutdown('release', () => Promise.all([this.groups.idle(), this.entryGroups.idle()]));
  }

  async entry(id: string): Promise<Entry | undefined> {
    const body = await this.lookups.run(id);
    return body === undefined ? undefined : (JSON.parse(body) as Entry);
  }

  async post(posting: Posting): Promise<Verdict> {
    const verdict = await this.gate.admit(posting);
    if (verdict === 'conflict' || !verdict.ok) return this.unlessCommitted(posting, verdict);
    const groups = posting.moves.length > 0 ? this.groups : this.entryGroups;
    return (await groups.run({ posting, stamp: verdict.stamp })) ?? verdict;
  }

  async judge(posting: Posting): Promise<Verdict> {
    const verdict = await this.gate.judge(posting);
    return verdict === 'conflict' || verdict.ok ? verdict : this.unlessCommitted(posting, verdict);
  }

  within<Result>(tx: Tx, call: (journal: Journal) => Promise<Result>): Promise<Result> {
    const transaction = this.transactions.require(tx);
    const enlistment = Enlistment.of(this, transaction, tx);
    let ended = false;
    const end = (): boolean => (ended = true);
    transaction.afterSavepointRollback(end);
    transaction.afterCompletion(end);

    const result = call({
      entry: async (id) => enlistment.entry(id) ?? this.entry(id),
      post: (posting) => this.enlist(posting, enlistment, () => ended),
    });
    // A call that nobody awaited must not succeed after the COMMIT that it belongs to.
    transaction.beforeCommit(() => result.catch(() => undefined));
    return result;
  }

  item(sku: string): Promise<StockItem | null> {
    return this.copies.read(sku);
  }

  async create(sku: string, item: Required<NewStockItem>, tx?: Tx): Promise<boolean> {
    // The copy may say that the SKU is unknown. If Redis cannot be told, it finds out at its next refresh.
    const announce = (): Promise<unknown> =>
      this.resync(sku).catch((error: unknown) => {
        if (!isOutage(error)) throw error;
      });
    if (tx === undefined) return this.rows.create(sku, item).finally(announce);
    this.transactions.require(tx).afterCompletion(announce);
    return this.rows.create(sku, item, tx);
  }

  resync(sku: string): Promise<void> {
    return this.copies.outdate(sku);
  }

  async due(task: EntryTask, limit: number): Promise<string[]> {
    return this.rows.due(task, await this.now(), limit);
  }

  async prune(limit: number): Promise<number> {
    return this.rows.prune(await this.now(), limit);
  }

  async write(holds: Hold[], tx?: Tx): Promise<void> {
    try {
      await this.rows.apply(changesOf(holds), tx);
    } catch (error) {
      const sku = error instanceof StockConflictError ? error.refusal?.sku : undefined;
      if (sku !== undefined && (tx || holds.length === 1)) stockConflict({ inventory: this.name, sku });
      throw error;
    }
  }

  settle(holds: Hold[], ending: Ending): Promise<void> {
    return this.settler.settle(holds, ending);
  }

  /** Redis forgets ids, so only the store can say that a refused attempt is not the retry of a committed one. */
  private async unlessCommitted({ added }: Posting, verdict: Verdict): Promise<Verdict> {
    return verdict !== 'conflict' && added && (await this.lookups.run(added.id)) ? 'conflict' : verdict;
  }

  private async enlist(posting: Posting, enlistment: Enlistment, hasEnded: () => boolean): Promise<Verdict> {
    const { added, revised } = posting;
    const isOvertaken = (): boolean =>
      (added !== undefined && enlistment.entry(added.id) !== undefined) ||
      (revised !== undefined && (enlistment.entry(revised.id)?.revision ?? 0) >= revised.entry.revision);
    if (isOvertaken()) return 'conflict';
    const verdict = await this.gate.admit(enlistment.withCredit(posting));
    if (verdict === 'conflict' || !verdict.ok) return this.unlessCommitted(posting, verdict);

    const hold = { posting, stamp: verdict.stamp };
    let kept = false;
    try {
      if (added && (await this.entry(added.id))) return 'conflict';
      if (!hasEnded())
        await this.rows.prepare?.(
          posting.moves.map(({ sku }) => sku),
          enlistment.tx,
        );
      if (isOvertaken()) return 'conflict';
      if (hasEnded())
        throw new NotInTransactionError('The transaction ended before the call did. Await the call.');
      enlistment.add(hold);
      kept = true;
      return verdict;
    } finally {
      if (!kept) await this.settle([hold], 'rolledBack');
    }
  }

  /**
   * Commits holds in one transaction, and halves a group that the store refuses until the culprit is alone.
   * Each hold gets a promise of its verdict, so that the next group need not wait for Redis to settle this one.
   */
  private async commit(holds: Hold[]): Promise<Promise<Verdict | undefined>[]> {
    let settled: Promise<Verdict | undefined>;
    try {
      await this.write(holds);
      settled = this.settle(holds, 'committed').then(() => undefined);
    } catch (error) {
      if (holds.length > 1 && mayBeOneHoldsFault(error, holds)) {
        const half = holds.length >> 1;
        return [...(await this.commit(holds.slice(0, half))), ...(await this.commit(holds.slice(half)))];
      }
      settled = this.fail(holds, error);
      // Its callers see the error, but only once the other half has ended too.
      settled.catch(() => undefined);
    }
    return holds.map(() => settled);
  }

  private async fail(holds: Hold[], error: unknown): Promise<Verdict> {
    // The COMMIT may still land, so its units stay held until the hold runs out and the store is asked.
    if (error instanceof OutcomeUnknownError) throw error;
    const refusal = error instanceof StockConflictError ? error.refusal : undefined;
    await this.settle(holds, refusal ? 'refused' : 'rolledBack');
    if (!(error instanceof StockConflictError)) throw error;
    return refusal ? { ok: false, ...refusal } : 'conflict';
  }
}
