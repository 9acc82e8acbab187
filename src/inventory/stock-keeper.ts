import { setTimeout as sleep } from 'node:timers/promises';
import { checkFields } from '../core/check-fields.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { checkArray, checkCallOptions, checkLines, checkNewItem } from './arguments.js';
import { ReservationEndedError } from './inventory.errors.js';
import type {
  StockResult,
  StockChangeOptions,
  StockCheckOptions,
  DeductOptions,
  Inventory,
  StockItem,
  StockTerms,
  NewStockItem,
  OrderLine,
  RefundOptions,
  ReleaseResult,
  Reservation,
  ReserveOptions,
  StockReceipt,
  StockRefusal,
  StockTxOptions,
} from './inventory.js';
import type { ChangeRequest, Journal, Ledger, Posting, Refused, Schedule, Verdict } from './ledger.js';
import { adjustment, deduction, newTerms, optionalId, reservation } from './requests.js';
import { asApplied, asError, asReceipt, asRefusal, asReservation, type Present } from './results.js';
import {
  ending,
  expiryOf,
  firstPosting,
  pricedAsSold,
  refunding,
  requireReservation,
  requireSale,
  requireSameRequest,
  revision,
  stateOf,
} from './rules.js';

const NO_OPTIONS = {};
const EXPIRE_NOW: Schedule = { task: 'expire', inMs: 0 };

/** Gives the call in flight time to end. The first conflict is usually with one that has ended already. */
async function pause(conflicts: number): Promise<void> {
  if (conflicts > 0) await sleep(Math.min(2 ** conflicts, 50));
}

/** Turns each call into a posting. A posting that meets a conflict is made again, from the entries as they are. */
export class StockKeeper implements Inventory {
  constructor(
    private readonly ledger: Ledger,
    private readonly keep: Schedule,
  ) {}

  async create(sku: Id, item: NewStockItem, options: StockTxOptions = NO_OPTIONS): Promise<boolean> {
    checkCallOptions(options);
    return this.ledger.create(idText(sku, 'sku'), checkNewItem(item), options.tx);
  }

  async get(sku: Id): Promise<StockItem | null> {
    return this.ledger.item(idText(sku, 'sku'));
  }

  async getMany(skus: readonly Id[]): Promise<(StockItem | null)[]> {
    const texts = Array.from(checkArray(skus, 'skus'), (sku) => idText(sku, 'sku'));
    return Promise.all(texts.map((sku) => this.ledger.item(sku)));
  }

  async resync(sku: Id): Promise<void> {
    await this.ledger.resync(idText(sku, 'sku'));
  }

  update(sku: Id, terms: StockTerms, options: StockChangeOptions = NO_OPTIONS): Promise<StockResult> {
    return this.submit(options, asApplied, asError, () => newTerms(sku, terms));
  }

  adjust(sku: Id, change: number, options: StockChangeOptions = NO_OPTIONS): Promise<StockResult> {
    return this.submit(options, asApplied, asError, () => adjustment(sku, change));
  }

  tryAdjust(
    sku: Id,
    change: number,
    options: StockChangeOptions = NO_OPTIONS,
  ): Promise<StockResult | StockRefusal> {
    return this.submit(options, asApplied, asRefusal, () => adjustment(sku, change));
  }

  async check(lines: readonly OrderLine[], options?: StockCheckOptions): Promise<void> {
    const result = await this.tryCheck(lines, options);
    if (!result.ok) asError(result);
  }

  async tryCheck(
    lines: readonly OrderLine[],
    options: StockCheckOptions = NO_OPTIONS,
  ): Promise<{ ok: true } | StockRefusal> {
    checkCallOptions(options);
    // A `tx` would be ignored, and with it the units that its transaction has given back.
    if ((options as DeductOptions).tx !== undefined) {
      throw new InvalidArgumentError('check takes no tx. Call it before the transaction.');
    }
    const posting = firstPosting(deduction(lines, options), optionalId(options.id), this.keep);
    const verdict = await this.ledger.judge(posting);
    return verdict === 'conflict' || verdict.ok ? { ok: true } : asRefusal(verdict);
  }

  deduct(lines: readonly OrderLine[], options: DeductOptions = NO_OPTIONS): Promise<StockReceipt> {
    return this.submit(options, asReceipt, asError, () => deduction(lines, options));
  }

  tryDeduct(
    lines: readonly OrderLine[],
    options: DeductOptions = NO_OPTIONS,
  ): Promise<StockReceipt | StockRefusal> {
    return this.submit(options, asReceipt, asRefusal, () => deduction(lines, options));
  }

  reserve(lines: readonly OrderLine[], options: ReserveOptions): Promise<Reservation> {
    return this.submit(options, asReservation, asError, () => reservation(lines, options));
  }

  tryReserve(lines: readonly OrderLine[], options: ReserveOptions): Promise<Reservation | StockRefusal> {
    return this.submit(options, asReservation, asRefusal, () => reservation(lines, options));
  }

  confirm(reservationId: Id, options: StockTxOptions = NO_OPTIONS): Promise<StockReceipt> {
    return this.revise(reservationId, options, async (id, journal) => {
      // Asked together with the entry, to save a round trip. Only an open reservation needs the answer.
      const now = this.ledger.now();
      now.catch(() => undefined);
      const entry = requireReservation(id, await journal.entry(id));
      const state = stateOf(entry);
      if (state === 'confirmed') return asReceipt(entry, true);
      if (state !== 'reserved') throw new ReservationEndedError(id, state);
      if ((await now) < expiryOf(entry.request, entry.stamp)) {
        return posted(await journal.post(ending(id, entry, 'confirmed', this.keep)), asReceipt(entry, false));
      }
      // A timely confirm may still be in flight, so the expiry must be on record before anyone is told of it.
      const committed = await this.ledger.entry(id);
      if (!committed) throw new ReservationEndedError(id, 'expired');
      if (!committed.ended) await this.ledger.post(revision(id, committed, EXPIRE_NOW, { ended: 'overdue' }));
      return undefined;
    });
  }

  release(reservationId: Id, options: StockTxOptions = NO_OPTIONS): Promise<ReleaseResult> {
    return this.revise<ReleaseResult>(reservationId, options, async (id, journal) => {
      const entry = requireReservation(id, await journal.entry(id));
      const state = stateOf(entry);
      if (state !== 'reserved') return { released: false, state };
      const verdict = await journal.post(ending(id, entry, 'released', this.keep));
      return posted(verdict, { released: true, state: 'released' });
    });
  }

  refund(sold: Id, options: RefundOptions = NO_OPTIONS): Promise<StockReceipt> {
    return this.revise<StockReceipt>(sold, options, async (saleId, journal) => {
      // Lines under any other name would be ignored, and the whole sale refunded.
      checkFields(options, 'The options', ['lines', 'id', 'tx']);
      const id = optionalId(options.id);
      const asked = options.lines === undefined ? undefined : checkLines(options.lines);
      const request: ChangeRequest = {
        kind: 'refund',
        lines: asked ?? [],
        sale: { id: saleId, rest: !asked },
      };
      // The sale is read first: if it shows this refund already, so does the next read.
      const sale = requireSale(saleId, await journal.entry(saleId));
      const first = id === undefined ? undefined : await journal.entry(id);
      if (first) {
        requireSameRequest(id!, first.request, request);
        return { ok: true, replayed: true, lines: pricedAsSold(sale, first.request.lines) };
      }
      const { posting, lines } = refunding(saleId, sale, asked, this.keep);
      const added = id === undefined ? undefined : { id, request: { ...request, lines }, next: this.keep };
      const verdict = await journal.post({ ...posting, added });
      return posted(verdict, { ok: true, replayed: false, lines: pricedAsSold(sale, lines) });
    });
  }

  /** Not `async`, which would cost each call two more promises. */
  private submit<Result, Refusal>(
    options: StockChangeOptions,
    present: Present<Result>,
    refuse: (refused: Refused) => Refusal,
    check: () => ChangeRequest,
  ): Promise<Result | Refusal> {
    try {
      checkCallOptions(options);
      const request = check();
      const posting = firstPosting(request, optionalId(options.id), this.keep);
      return options.tx === undefined
        ? postOrReplay(this.ledger, posting, request, present, refuse)
        : this.ledger.within(options.tx, (journal) =>
            postOrReplay(journal, posting, request, present, refuse),
          );
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** Runs `attempt` until it gives a result. */
  private async revise<Result>(
    given: Id,
    options: StockTxOptions,
    attempt: (id: string, journal: Journal) => Promise<Result | undefined>,
  ): Promise<Result> {
    checkCallOptions(options);
    const id = idText(given);
    const call = async (journal: Journal): Promise<Result> => {
      for (let conflicts = 0; ; conflicts++) {
        const result = await attempt(id, journal);
        if (result) return result;
        await pause(conflicts);
      }
    };
    return options.tx === undefined ? call(this.ledger) : this.ledger.within(options.tx, call);
  }
}

function posted<Result>(verdict: Verdict, result: Result): Result | undefined {
  if (verdict === 'conflict') return undefined;
  return verdict.ok ? result : asError(verdict);
}

/** Most ids are new, so the entry is read only after a conflict. */
async function postOrReplay<Result, Refusal>(
  journal: Journal,
  posting: Posting,
  request: ChangeRequest,
  present: Present<Result>,
  refuse: (refused: Refused) => Refusal,
): Promise<Result | Refusal> {
  for (let conflicts = 0; ; conflicts++) {
    const verdict = await journal.post(posting);
    if (verdict !== 'conflict')
      return verdict.ok ? present({ request, stamp: verdict.stamp }, false) : refuse(verdict);
    const { id } = posting.added!;
    const first = await journal.entry(id);
    if (first) {
      requireSameRequest(id, first.request, request);
      return present(first, true);
    }
    await pause(conflicts);
  }
}
