import { chunks } from '../core/chunks.js';
import { asError, Grouper } from '../core/grouper.js';
import type { Tx } from '../core/transaction.js';
import type { CounterStore, StoredCounterEvent } from './counter-store.js';
import { CountRejectedError, RecordUnsupportedError } from './counter.errors.js';

const EVENTS_PER_GROUP = 1000;

// From here the database's work outweighs a second commit, and two connections let it use two cores.
const SPLIT_FROM = 200;

const halves = <Item>(items: Item[]): Item[][] => chunks(items, Math.ceil(items.length / 2));

/** Writes events to the store. Concurrent ones share a commit. */
export class Recorder {
  private readonly commits = new Grouper<StoredCounterEvent, boolean>(EVENTS_PER_GROUP, async (events) => {
    const parts = events.length < SPLIT_FROM ? [events] : halves(events);
    return (await Promise.all(parts.map((part) => this.writeGroup(part)))).flat();
  });

  constructor(
    private readonly counter: string,
    private readonly store: CounterStore,
    private readonly keepForMs: number,
  ) {}

  record(event: StoredCounterEvent, tx: Tx | undefined): Promise<boolean> {
    return tx === undefined ? this.commits.run(event) : this.write([event], tx).then(([isNew]) => isNew!);
  }

  idle(): Promise<void> {
    return this.commits.idle();
  }

  /** Halves a group that the store rejects, so that one bad event fails alone. */
  private async writeGroup(events: StoredCounterEvent[]): Promise<(boolean | Error)[]> {
    try {
      return await this.write(events);
    } catch (error) {
      if (events.length === 1 || !(error instanceof CountRejectedError))
        return events.map(() => asError(error));
      const [first, second] = halves(events);
      return [...(await this.writeGroup(first!)), ...(await this.writeGroup(second!))];
    }
  }

  private async write(events: StoredCounterEvent[], tx?: Tx): Promise<boolean[]> {
    const { counter, store, keepForMs } = this;
    if (!store.record) throw new RecordUnsupportedError("this counter's store has no record method");
    const firsts = new Map<string, StoredCounterEvent>();
    for (const event of events) if (!firsts.has(event.eventId)) firsts.set(event.eventId, event);
    const fresh = await store.record(counter, [...firsts.values()], { keepForMs, tx });
    return events.map((event) => fresh.has(event.eventId) && firsts.get(event.eventId) === event);
  }
}
