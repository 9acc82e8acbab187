import { defineEvent } from '../core/events.js';
import { quote } from '../core/quote.js';

/** A call got its lock, or was refused as busy. With several keys, `key` is the first. */
export const lockWaited = defineEvent<{ key: string; waitedMs: number; acquired: boolean }, 'lock-waited'>(
  'lock-waited',
);

export const lockLost = defineEvent<{ key: string; token: number; reason: string }, 'lock-lost'>(
  'lock-lost',
  ({ key, reason }) => `The lock ${quote(key)} was lost: ${reason}`,
);

export const lockHeldLong = defineEvent<{ key: string; token: number; heldMs: number }, 'lock-held-long'>(
  'lock-held-long',
  ({ key, heldMs }) => `The lock ${quote(key)} has been held for ${heldMs} ms. Is a release missing?`,
);
