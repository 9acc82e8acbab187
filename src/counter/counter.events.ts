import { defineEvent } from '../core/events.js';
import { quote } from '../core/quote.js';

/** This process moved one shard's increments to the store. */
export const counterFlushed = defineEvent<{ counter: string; ids: number }, 'counter-flushed'>(
  'counter-flushed',
);

/** Redis came back with increments too old to tell whether the store has them, so they were left out. */
export const counterDiscarded = defineEvent<{ counter: string; countedAt: Date }, 'counter-discarded'>(
  'counter-discarded',
  ({ counter, countedAt }) =>
    `counter ${quote(counter)}: left out increments of ${countedAt.toISOString()}, which may have been flushed before`,
);

/** Amounts were dropped because the `column`'s table has no row for their ids. */
export const counterRowsMissing = defineEvent<{ counter: string; ids: string[] }, 'counter-rows-missing'>(
  'counter-rows-missing',
);

/** The `column` could not take these ids' amounts, so they wait in SQL beside it. */
export const counterAmountsHeld = defineEvent<{ counter: string; ids: string[] }, 'counter-amounts-held'>(
  'counter-amounts-held',
  ({ counter, ids }) =>
    `counter ${quote(counter)}: its column refuses the totals of ${quote(ids)}. Widen it or mend the rows; the amounts are kept`,
);
