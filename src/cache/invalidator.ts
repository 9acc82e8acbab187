import { isOutage } from '../core/errors.js';
import { idText } from '../core/id.js';
import type { Lifecycle } from '../core/lifecycle.js';
import type { Transaction, TransactionOutcome, Transactions, Tx } from '../core/transaction.js';
import type { Batcher } from '../redis/batcher.js';
import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import { Backlog } from './backlog.js';
import { CacheKeys, Subject } from './cache-keys.js';
import type { Settings } from './cache.options.js';
import type { EntityWriteListener } from './entity-watcher.js';
import { writeEntry, type Change, type Invalidation, type Manner } from './invalidation.js';
import type { LocalTier } from './local-tier.js';
import { HISTORY, INVALIDATE } from './lua/generated.js';
import { RecentWrites } from './recent-writes.js';

/** How long a COMMIT may take to land. A hold lasts this long plus one load, which may have begun before it. */
const COMMIT_MS = 20_000;
// A transaction that changes more clears the cache instead.
const MAX_CHANGES = 10_000;
// A full batch, if each id is held or joins Bloom filters.
const CHANGES_IN_CALL = 32;

const NOW: Manner = { step: 'now', token: '' };

/**
 * Tells Redis and the local tier of writes. It works without the cache's definition, which a process that only
 * writes may not have.
 */
export class Invalidator {
  readonly keys: CacheKeys;
  readonly backlog: Backlog;

  private readonly calls: Batcher<Invalidation, void, string>;
  private readonly gathered = new WeakMap<Transaction, Map<string, Change>>();
  private settings: Pick<Settings, 'loadTimeoutMs' | 'onOutage'> = {
    loadTimeoutMs: 10_000,
    onOutage: 'rollback',
  };
  private local?: LocalTier;
  private mayHaveFilter = true;
  private tokens = 0;

  constructor(
    name: string,
    private readonly redis: RedisLayer,
    private readonly transactions: Transactions,
    lifecycle: Lifecycle,
  ) {
    const keys = (this.keys = new CacheKeys(redis, name));
    const histories = redis.batcher<undefined, string, string>({
      script: HISTORY,
      effect: 'read',
      encode: () => undefined,
      decode: (history) => history,
    });
    const recent = new RecentWrites(
      redis,
      lifecycle,
      (lane) => histories.run(lane, undefined),
      (lane) =>
        this.backlog.add(
          lane,
          Subject.ALL,
          new Error('Redis restarted or failed over, and may have lost them'),
        ),
    );
    this.calls = redis.batcher({
      script: INVALIDATE,
      effect: 'repeatable',
      weigh: (call) => this.weigh(call),
      mergeBy: ({ manner }) => manner.token + manner.step,
      preamble: ({ args }) => args.push(keys.channel, COMMIT_MS + this.settings.loadTimeoutMs),
      encode: (_, request, merged) => writeEntry(keys, request, merged),
      decode: (history, { home }, position) => {
        if (position === 0) recent.note(home, history);
      },
    });
    this.backlog = new Backlog(name, redis, lifecycle, (lane, subject) =>
      this.calls.run(lane, { home: redis.homeOf(lane), changes: [{ subject }], manner: NOW }),
    );
  }

  serve(settings: Settings, local?: LocalTier): void {
    this.settings = settings;
    this.local = local;
    this.mayHaveFilter = settings.bloom !== undefined;
  }

  async apply(changes: Change[], tx?: Tx): Promise<void> {
    if (tx === undefined) await this.send(changes, NOW, true);
    else this.gather(this.transactions.require(tx), changes);
  }

  readonly onEntityWrite: EntityWriteListener = async (ids, transaction) => {
    const subjects = ids === 'unknown' ? [Subject.ALL] : ids.map((id) => Subject.ofId(idText(id)));
    const changes = subjects.map((subject) => ({ subject }));
    if (transaction) this.gather(transaction, changes);
    // An error now would make a committed write look failed, so an outage is left to the backlog.
    else await this.apply(changes).catch(unlessOutage);
  };

  /** All of a transaction's changes go to Redis together, in the first of their steps that runs. */
  private gather(transaction: Transaction, changes: Change[]): void {
    const gathered = this.gathered.getOrInsertComputed(transaction, () => new Map<string, Change>());
    for (const { subject, fields } of changes) {
      const earlier = gathered.get(subject);
      const isPatch = fields && (!earlier || earlier.fields);
      const merged = isPatch ? [...new Map([...(earlier?.fields ?? []), ...fields])] : undefined;
      gathered.set(subject, { subject, fields: merged });
      if (fields) transaction.afterSavepointRollback(() => gathered.set(subject, { subject }));
    }
    transaction.beforeCommit(() => this.hold(transaction));
  }

  private async hold(transaction: Transaction): Promise<void> {
    const gathered = this.gathered.get(transaction);
    if (!gathered) return;
    this.gathered.delete(transaction);
    const isClear = gathered.has(Subject.ALL) || gathered.size > MAX_CHANGES;
    const changes = isClear ? [{ subject: Subject.ALL }] : [...gathered.values()];
    const token = `${this.redis.clientId}.${++this.tokens}`;
    transaction.afterCompletion((outcome) => this.release(changes, token, outcome));
    try {
      await this.send(changes, { step: 'hold', token }, false);
    } catch (error) {
      if (!isOutage(error) || this.settings.onOutage === 'rollback') throw error;
    }
  }

  private async release(changes: Change[], token: string, outcome: TransactionOutcome): Promise<void> {
    // A COMMIT with no answer may still land, so its hold stays until it expires.
    const step = outcome === 'unknown' ? 'hold' : 'release';
    const manner: Manner = { step, token, committed: outcome === 'committed' };
    await this.send(changes, manner, outcome !== 'rolledBack').catch(unlessOutage);
  }

  private async send(changes: Change[], manner: Manner, retry: boolean): Promise<void> {
    let failure: Error | undefined;
    const sent = this.split(changes, manner).map((call) =>
      this.calls.run(call.home, call, undefined, (error) => {
        failure ??= error as Error;
        if (!retry || !isOutage(error)) return;
        for (const { subject } of call.changes)
          this.backlog.add(idLane(subject) ?? call.home, subject, error);
      }),
    );
    await (sent.length === 1 ? sent[0] : Promise.all(sent));
    // Only now: until Redis has the change, a read could bring the old value back.
    for (const { subject } of changes) this.local?.drop(subject);
    if (failure) throw failure;
  }

  /** Ids that are only deleted share one command. A hold or a Bloom filter takes several for each. */
  private weigh({ changes, manner }: Invalidation): number {
    const each = manner.step === 'now' && !this.mayHaveFilter ? 1 / 4 : 1;
    return Math.max(1, changes.length * each) + (changes[0]!.fields?.length ?? 0) / 8;
  }

  /** An id has one home, and a tag or a clear goes to them all. A patch is a call of its own, since it can be large. */
  private split(changes: Change[], manner: Manner): Invalidation[] {
    const calls: Invalidation[] = [];
    const open: Change[][] = [];
    for (const change of changes) {
      const lane = idLane(change.subject);
      for (const home of lane === undefined ? this.redis.homes : [this.redis.homeOf(lane)]) {
        if (change.fields) calls.push({ home, changes: [change], manner });
        else if (open[home] && open[home].length < CHANGES_IN_CALL) open[home].push(change);
        else calls.push({ home, changes: (open[home] = [change]), manner });
      }
    }
    return calls;
  }
}

function idLane(subject: string): number | undefined {
  const key = Subject.keyIn(subject);
  return key === undefined ? undefined : laneOf(key);
}

function unlessOutage(error: unknown): void {
  if (!isOutage(error)) throw error;
}
