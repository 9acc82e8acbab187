import { messageOf } from '../core/errors.js';
import { defineEvent } from '../core/events.js';

export const outageBegan = defineEvent<{ cause: unknown }>(
  'outage-began',
  ({ cause }) => `Redis is unavailable: ${messageOf(cause)}`,
  'error',
);

export const outageEnded = defineEvent<object>('outage-ended', () => 'Redis is available again', 'log');

export const infoDenied = defineEvent<object>(
  'info-denied',
  () =>
    'Redis denies INFO to this user, so every reconnect is treated as a data loss, and a failover behind a ' +
    'proxy that keeps connections open goes unnoticed. Grant +info.',
);
