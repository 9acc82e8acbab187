import { messageOf } from '../core/errors.js';
import { defineEvent } from '../core/events.js';
import { quote } from '../core/quote.js';

export const stockConflict = defineEvent<{ inventory: string; sku: string }, 'stock-conflict'>(
  'stock-conflict',
);

export const reservationExpired = defineEvent<{ inventory: string; id: string }, 'reservation-expired'>(
  'reservation-expired',
);

export const onExpiredFailed = defineEvent<
  { inventory: string; id: string; error: unknown },
  'on-expired-failed'
>(
  'on-expired-failed',
  ({ inventory, id, error }) =>
    `onExpired of inventory ${quote(inventory)} failed for ${quote(id)}, and will be called again: ${messageOf(error)}`,
  'error',
);
