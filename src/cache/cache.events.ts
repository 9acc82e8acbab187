import { messageOf } from '../core/errors.js';
import { defineEvent } from '../core/events.js';
import { quote } from '../core/quote.js';

export type ReadSource = 'local' | 'redis' | 'miss' | 'outage';

export const cacheRead = defineEvent<{ cache: string; source: ReadSource }, 'cache-read'>('cache-read');

export const cacheLoaded = defineEvent<{ cache: string; ids: number; millis: number }, 'cache-loaded'>(
  'cache-loaded',
);

export const refreshFailed = defineEvent<
  { cache: string; id: string; error: unknown },
  'cache-refresh-failed'
>(
  'cache-refresh-failed',
  ({ cache, id, error }) => `cache ${quote(cache)} serves a stale ${quote(id)}: ${messageOf(error)}`,
);

export const valueTooLarge = defineEvent<
  { cache: string; id: string; bytes: number },
  'cache-value-too-large'
>(
  'cache-value-too-large',
  ({ cache, id, bytes }) => `cache ${quote(cache)} did not store ${quote(id)}: ${bytes} bytes are too large`,
);

export const entryUnreadable = defineEvent<
  { cache: string; id: string; error: unknown },
  'cache-entry-unreadable'
>('cache-entry-unreadable');

export const invalidationDeferred = defineEvent<
  { cache: string; error: unknown },
  'cache-invalidation-deferred'
>(
  'cache-invalidation-deferred',
  ({ cache, error }) => `cache ${quote(cache)} will send its invalidations again: ${messageOf(error)}`,
);

export const filterBuilt = defineEvent<{ cache: string; ids: number; millis: number }, 'cache-filter-built'>(
  'cache-filter-built',
);

export const filterOverfull = defineEvent<
  { cache: string; ids: number; capacity: number },
  'cache-filter-overfull'
>(
  'cache-filter-overfull',
  ({ cache, ids, capacity }) =>
    `cache ${quote(cache)} has ${ids} ids, so its Bloom filter stops fewer misses. Raise bloom.capacity (${capacity}).`,
);
