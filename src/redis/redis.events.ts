import { messageOf } from '../core/errors.js';
import { defineEvent } from '../core/events.js';

export const outageBegan = defineEvent<{ cause: unknown }, 'outage-began'>(
  'outage-began',
  ({ cause }) => `Redis is unavailable: ${messageOf(cause)}`,
  'error',
);

export const outageEnded = defineEvent<object, 'outage-ended'>(
  'outage-ended',
  () => 'Redis is available again',
  'log',
);

export const infoDenied = defineEvent<object, 'info-denied'>(
  'info-denied',
  () =>
    'Redis denies INFO to this user, so every reconnect is treated as a data loss, and a failover behind a ' +
    'proxy that keeps connections open goes unnoticed. Grant +info.',
);

/** Published in the caller's async context, which a batch does not have. `result` settles when Redis has answered. */
export const scriptCalled = defineEvent<{ script: string; result: Promise<unknown> }, 'script-called'>(
  'script-called',
);

export const batchSent = defineEvent<{ script: string; calls: number }, 'batch'>('batch');

/** `error` is why the whole batch failed, if it did. */
export const batchEnded = defineEvent<
  { script: string; calls: number; millis: number; error?: unknown },
  'batch-ended'
>('batch-ended');

export const outcomeUnknown = defineEvent<{ script: string; calls: number }, 'outcome-unknown'>(
  'outcome-unknown',
);
