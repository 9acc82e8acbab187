import { defineEvent } from '../core/events.js';
import { quote } from '../core/quote.js';

export const lockLost = defineEvent<{ key: string; token: number; reason: string }>(
  'lock-lost',
  ({ key, reason }) => `The lock ${quote(key)} was lost: ${reason}`,
);

export const lockHeldLong = defineEvent<{ key: string; token: number; heldMs: number }>(
  'lock-held-long',
  ({ key, heldMs }) => `The lock ${quote(key)} has been held for ${heldMs} ms. Is a release missing?`,
);
