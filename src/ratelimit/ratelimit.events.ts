import { defineEvent } from '../core/events.js';

/** The key is left out: it is often an address or an email. */
export const callRefused = defineEvent<
  {
    bucket: string;
    retryAfterMs: number;
    source: 'redis' | 'memory' | 'outage';
  },
  'ratelimit-refused'
>('ratelimit-refused');
