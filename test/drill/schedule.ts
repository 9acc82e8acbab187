import { setTimeout as sleep } from 'node:timers/promises';
import { hostFaults, redisFaults, type Fault, type Stage } from './faults.js';
import { now } from './history.js';
import { seeded } from './random.js';

const LEAST_FAULTS = 3;

export interface Injected extends Fault {
  detail: string | void;
  start: number;
  end: number;
}

/** Injects faults on two tracks at once, one for Redis and one for SQL and the app, until `end`. */
export async function injectFaults(
  stage: Stage,
  seed: number,
  end: number,
  allowed: (fault: Fault) => boolean,
) {
  const injected: Injected[] = [];

  async function track(name: string, faults: Fault[], settle?: () => Promise<void>) {
    const chosen = faults.filter(allowed);
    const deck = seeded(seed, name).deal(chosen);
    for (let count = 0; chosen.length > 0 && (count < LEAST_FAULTS || now() < end); count++) {
      const [fault, random] = [deck.next().value, seeded(seed, name, count)];
      await sleep(700 + random.below(1000));
      const start = now();
      const detail = await fault.inject(random);
      await settle?.();
      injected.push({ ...fault, detail, start, end: now() });
    }
  }

  await Promise.all([
    track('redis', redisFaults(stage), () => stage.redis.settle()),
    track('hosts', hostFaults(stage)),
    sleep(end - now()),
  ]);
  return injected.sort((a, b) => a.start - b.start);
}
