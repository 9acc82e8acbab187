import { setTimeout as sleep } from 'node:timers/promises';
import type { Lifecycle } from '../core/lifecycle.js';
import { quote } from '../core/quote.js';
import { repeat } from '../core/repeat.js';
import { onExpiredFailed, reservationExpired } from './inventory.events.js';
import type { EntryTask } from './inventory.store.js';
import type { Entry, Ledger, Posting, Schedule } from './ledger.js';
import { ending, revision } from './rules.js';

const PAGE = 100;
const PRUNE_PAGE = 1000;
const PRUNE_EVERY_MS = 60_000;

interface SweeperOptions {
  readonly name: string;
  readonly keep: Schedule;
  readonly refreshMs: number;
  readonly holdMs: number;
  readonly onExpired?: (id: string) => unknown;
}

/** Does what falls due. Every process runs one, and an entry's revision decides which of them acts on it. */
export class Sweeper {
  constructor(
    private readonly ledger: Ledger,
    private readonly options: SweeperOptions,
  ) {}

  start(lifecycle: Lifecycle): void {
    const { name, keep, refreshMs, onExpired } = this.options;
    const drain = (task: string, everyMs: number, page: () => Promise<boolean>): void =>
      repeat(lifecycle, `${task} of inventory ${quote(name)}`, everyMs, async () => {
        while ((await page()) && !lifecycle.stopping.aborted);
      });
    drain('Expiring reservations', refreshMs, () =>
      this.forEachDue('expire', (id, entry) => this.expire(id, entry)),
    );
    if (onExpired) {
      drain('Calling onExpired', refreshMs, () =>
        this.forEachDue('report', (id, entry) => this.report(id, entry)),
      );
    }
    const prune = async (): Promise<boolean> => (await this.ledger.prune(PRUNE_PAGE)) === PRUNE_PAGE;
    drain('Pruning ids', Math.min(keep.inMs, PRUNE_EVERY_MS), prune);
  }

  /** Resolves to whether another page is worth reading now. */
  private async forEachDue(
    task: EntryTask,
    act: (id: string, entry: Entry) => Promise<boolean>,
  ): Promise<boolean> {
    const ids = await this.ledger.due(task, PAGE);
    const acted = await Promise.all(
      ids.map(async (id) => {
        const entry = await this.ledger.entry(id);
        return entry !== undefined && act(id, entry);
      }),
    );
    return ids.length === PAGE && acted.includes(true);
  }

  private async expire(id: string, entry: Entry): Promise<boolean> {
    const { name, keep, onExpired } = this.options;
    // With no store, an evicted reservation's id stays due, and may name a sale by now.
    if (entry.request.kind !== 'reserve') return false;
    if (entry.ended && entry.ended !== 'overdue') return false;
    const expired = await this.post(
      ending(id, entry, 'expired', onExpired ? { task: 'report', inMs: 0 } : keep),
    );
    if (expired) reservationExpired({ inventory: name, id });
    return expired;
  }

  /** Puts the entry off while `onExpired` runs, so that it falls due again if the call fails or the process dies. */
  private async report(id: string, entry: Entry): Promise<boolean> {
    const { holdMs } = this.options;
    const now = await this.ledger.now();
    if (now < (entry.reportAfter ?? 0)) return false;
    const claim = revision(id, entry, { task: 'report', inMs: holdMs }, { reportAfter: now + holdMs });
    if (!(await this.post(claim))) return false;
    const call = this.callOnExpired(id);
    // One call that hangs must not hold up the others, or shutdown.
    const timer = new AbortController();
    await Promise.race([call, sleep(holdMs, undefined, { signal: timer.signal })]);
    timer.abort();
    return true;
  }

  private async callOnExpired(id: string): Promise<void> {
    const { name, keep, onExpired } = this.options;
    try {
      await onExpired!(id);
      // Read again: a slow call's claim has passed to another call by now.
      const entry = await this.ledger.entry(id);
      if (entry) await this.post(revision(id, entry, keep, { reportAfter: Number.MAX_SAFE_INTEGER }));
    } catch (error) {
      onExpiredFailed({ inventory: name, id, error });
    }
  }

  private async post(posting: Posting): Promise<boolean> {
    const verdict = await this.ledger.post(posting);
    return verdict !== 'conflict' && verdict.ok;
  }
}
