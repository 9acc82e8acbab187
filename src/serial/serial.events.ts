import { defineEvent } from '../core/events.js';
import { quote } from '../core/quote.js';

export const rangeReserved = defineEvent<
  { name: string; series: string; first: number; last: number },
  'serial-range-reserved'
>('serial-range-reserved');

export const nearlyFull = defineEvent<
  { name: string; series: string; last: number; max: number },
  'serial-nearly-full'
>(
  'serial-nearly-full',
  ({ name, series, last, max }) => `serial ${quote(name)}: ${quote(series)} has reached ${last} of ${max}`,
);

export const workerLeased = defineEvent<{ name: string; worker: number }, 'serial-worker-leased'>(
  'serial-worker-leased',
);
