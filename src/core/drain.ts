import { setTimeout as sleep } from 'node:timers/promises';

/** How long shutdown waits for work that the app's own code can prolong. */
export const DRAIN_LIMIT_MS = 5000;

/** Waits while `isBusy`, but not for ever for work that hangs or keeps coming. Resolves to false if it gave up. */
export async function drain(
  isBusy: (waitedMs: number) => boolean,
  limitMs = DRAIN_LIMIT_MS,
): Promise<boolean> {
  const start = performance.now();
  for (let waitedMs = 0; isBusy(waitedMs); waitedMs = performance.now() - start) {
    if (waitedMs >= limitMs) return false;
    await sleep(2);
  }
  return true;
}
