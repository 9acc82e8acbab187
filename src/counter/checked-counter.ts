import { checkFields } from '../core/check-fields.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { quote } from '../core/quote.js';
import type { CounterStore } from './counter-store.js';
import { CountTooLargeError } from './counter.errors.js';
import type { Counter, CounterEvent, CounterTotal, IncrementOptions, RecordOptions } from './counter.js';
import type { Tally } from './tally.js';

// Low enough that the sum of a whole batch is exact.
const MAX_AMOUNT = 1e13;
const MAX_TOP = 1000;

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

function toNumber(id: string, total: bigint): number {
  const number = Number(total);
  if (!Number.isSafeInteger(number)) throw new CountTooLargeError(id);
  return number;
}

/** The public face of a {@link Tally}: it checks arguments and results. */
export class CheckedCounter implements Counter {
  constructor(
    private readonly tally: Tally,
    private readonly store?: CounterStore,
  ) {}

  // Not `async`, which would cost each call a second promise.
  increment(id: Id, options?: number | IncrementOptions): Promise<boolean> {
    try {
      if (!isObject(options)) return this.tally.increment(this.idOf(id), this.amountOf(options), undefined);
      checkFields(options, 'The options of increment', ['amount', 'visitor']);
      const visitor = options.visitor === undefined ? undefined : idText(options.visitor, 'visitor');
      return this.tally.increment(this.idOf(id), this.amountOf(options.amount), visitor);
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  async record(event: CounterEvent, options: RecordOptions = {}): Promise<boolean> {
    if (!isObject(event) || 'tx' in event) {
      throw new InvalidArgumentError(`record takes ({ id, eventId, amount }, { tx }); got ${quote(event)}`);
    }
    checkFields(options, 'The options of record', ['tx']);
    const { id, eventId, amount } = event;
    return this.tally.record(
      { id: this.idOf(id), eventId: idText(eventId, 'eventId'), amount: this.amountOf(amount) },
      options.tx,
    );
  }

  async get(id: Id): Promise<number> {
    const text = this.idOf(id);
    return toNumber(text, await this.tally.read(text));
  }

  async getMany(ids: readonly Id[]): Promise<number[]> {
    if (!Array.isArray(ids)) throw new InvalidArgumentError(`ids must be an array; got ${quote(ids)}`);
    const texts = Array.from(ids, (id: Id) => this.idOf(id));
    const totals = await Promise.all(texts.map((id) => this.tally.read(id)));
    return totals.map((total, at) => toNumber(texts[at]!, total));
  }

  async top(count: number): Promise<CounterTotal[]> {
    if (!Number.isInteger(count) || count < 0 || count > MAX_TOP) {
      throw new InvalidArgumentError(`top takes a whole number from 0 to ${MAX_TOP}; got ${quote(count)}`);
    }
    const rows = count === 0 ? [] : await this.tally.top(count);
    return rows.map(({ id, total }) => ({ id, total: toNumber(id, total) }));
  }

  flush(): Promise<void> {
    return this.tally.flush();
  }

  private amountOf(amount = 1): number {
    if (!Number.isInteger(amount) || Math.abs(amount) > MAX_AMOUNT) {
      throw new InvalidArgumentError(`amount must be a whole number within ±10^13; got ${quote(amount)}`);
    }
    if (amount < 0 && this.store?.unsigned) {
      throw new InvalidArgumentError(
        `amount must not be negative, as the counter's column is unsigned; got ${amount}`,
      );
    }
    return amount;
  }

  private idOf(id: Id): string {
    const text = idText(id);
    return this.store?.normalizeId?.(text) ?? text;
  }
}
