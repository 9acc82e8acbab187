import { setTimeout as sleep } from 'node:timers/promises';
import { Grouper } from '../../core/grouper.js';

/** The most calls that share one query or one commit. */
export const GROUP_SIZE = 500;

/**
 * Lets calls share a query. One that misses is followed by a rest, so that a flood of ids or SKUs that
 * do not exist costs the store a bounded number of queries. Full groups are not held back.
 */
export function sharedReads<Value>(
  read: (keys: string[]) => Promise<Map<string, Value>>,
  restMs = 0,
): Grouper<string, Value | undefined> {
  let restUntil = 0;
  return new Grouper(GROUP_SIZE, async (keys: string[]) => {
    const waitMs = restUntil - performance.now();
    if (waitMs > 0 && keys.length < GROUP_SIZE) await sleep(waitMs);
    const found = await read([...new Set(keys)]);
    if (keys.some((key) => !found.has(key))) restUntil = performance.now() + restMs;
    return keys.map((key) => found.get(key));
  });
}
