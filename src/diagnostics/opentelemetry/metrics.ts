import type { Counter, Histogram, Meter } from '@opentelemetry/api';
import { onEvent } from '../on-event.js';
import { errorType } from './error-type.js';

// The default buckets are made for milliseconds.
const SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const CALLS = [1, 2, 4, 8, 16, 32, 64, 128, 256];

/** Attributes are names from the program, never keys or ids, so the number of series is bounded. */
export function recordMetrics(meter: Meter): (() => void)[] {
  const counter = (name: string, unit: string, description: string): Counter =>
    meter.createCounter(`redis_toolkit.${name}`, { unit, description });
  const histogram = (name: string, unit: 's' | '{call}', description: string): Histogram => {
    const advice = { explicitBucketBoundaries: unit === 's' ? SECONDS : CALLS };
    return meter.createHistogram(`redis_toolkit.${name}`, { unit, description, advice });
  };

  const batchSize = histogram('batch.size', '{call}', 'Calls that shared one script call');
  const batchDuration = histogram('batch.duration', 's', 'Time from sending a batch to its end');
  const outages = counter('outages', '{outage}', 'Outages of Redis that this process saw');
  const unknownOutcomes = counter('unknown_outcomes', '{call}', 'Changes that were sent and got no answer');
  const hookFailures = counter('hook.failures', '{failure}', 'Transaction and onExpired hooks that threw');
  const backgroundFailures = counter('background.failures', '{failure}', 'Background work that failed');
  const lockWait = histogram('lock.wait', 's', 'Time until a lock was granted or found busy');
  const lockLosses = counter('lock.losses', '{lock}', 'Locks that were lost while held');
  const cacheReads = counter('cache.reads', '{id}', 'Ids read from a cache, by where they were found');
  const cacheLoad = histogram('cache.load.duration', 's', "Time in a cache's loader");
  const refusals = counter('ratelimit.refusals', '{call}', 'Calls that a rate limit refused');
  const conflicts = counter('stock.conflicts', '{conflict}', 'Changes that Redis allowed and SQL refused');

  // A series that begins at 1 shows no increase, so an alert would miss the first of these rare events.
  for (const rare of [outages, backgroundFailures, lockLosses]) rare.add(0);
  for (const store of ['redis', 'sql']) unknownOutcomes.add(0, { store });
  for (const hook of ['transaction', 'onExpired']) hookFailures.add(0, { hook });

  return [
    ...recordOutagesInProgress(meter),
    onEvent('batch-ended', ({ script, calls, millis, error }) => {
      batchSize.record(calls, { script });
      batchDuration.record(millis / 1000, error === undefined ? { script } : { script, ...errorType(error) });
    }),
    onEvent('outage-began', () => outages.add(1)),
    onEvent('outcome-unknown', ({ calls }) => unknownOutcomes.add(calls, { store: 'redis' })),
    onEvent('commit-unknown', () => unknownOutcomes.add(1, { store: 'sql' })),
    onEvent('hook-failed', () => hookFailures.add(1, { hook: 'transaction' })),
    onEvent('on-expired-failed', () => hookFailures.add(1, { hook: 'onExpired' })),
    onEvent('background-failed', () => backgroundFailures.add(1)),
    onEvent('lock-waited', ({ waitedMs, acquired }) => lockWait.record(waitedMs / 1000, { acquired })),
    onEvent('lock-lost', () => lockLosses.add(1)),
    onEvent('cache-read', ({ cache, source }) => cacheReads.add(1, { cache, source })),
    onEvent('cache-loaded', ({ cache, millis }) => cacheLoad.record(millis / 1000, { cache })),
    onEvent('ratelimit-refused', ({ bucket, source }) => refusals.add(1, { bucket, source })),
    onEvent('stock-conflict', ({ inventory }) => conflicts.add(1, { inventory })),
  ];
}

function recordOutagesInProgress(meter: Meter): (() => void)[] {
  const description = '1 while this process finds Redis unavailable';
  const active = meter.createUpDownCounter('redis_toolkit.outage.active', { unit: '{outage}', description });
  let seen = 0;
  const change = (by: number): void => {
    // An outage may end that began before recording did.
    if (seen + by < 0) return;
    seen += by;
    active.add(by);
  };
  change(0);
  return [
    onEvent('outage-began', () => change(1)),
    onEvent('outage-ended', () => change(-1)),
    () => change(-seen),
  ];
}
