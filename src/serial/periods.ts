import { LRUCache } from 'lru-cache';
import type { Calendar } from './format/calendar.js';
import type { DateParts, Format } from './format/format.js';
import { Series, type SeriesContext } from './series.js';

const MAX_SCOPES = 10_000;

/** What a mode keeps in the process for each scope of the present date. Dropping it never repeats a number. */
export class Periods<State extends object> {
  private date?: DateParts;
  private unscoped?: State;
  private scoped?: LRUCache<string, State>;

  constructor(
    private readonly definition: Definition,
    private readonly create: (series: Series) => State,
  ) {}

  current(scope: string | undefined): State {
    const { date } = this.definition.calendar;
    if (date !== this.date) {
      this.date = date;
      this.unscoped = this.scoped = undefined;
    }
    if (scope === undefined) return (this.unscoped ??= this.open(date));
    this.scoped ??= new LRUCache({ max: MAX_SCOPES });
    let state = this.scoped.get(scope);
    if (!state) this.scoped.set(scope, (state = this.open(date, scope)));
    return state;
  }

  private open(date: DateParts, scope?: string): State {
    return this.create(new Series(this.definition, this.definition.format.period(date, scope)));
  }
}

/** A formatted serial, as its mode sees it. */
export interface Definition extends SeriesContext {
  readonly format: Format;
  readonly calendar: Calendar;
}
