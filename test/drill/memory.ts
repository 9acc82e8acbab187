import { setTimeout as sleep } from 'node:timers/promises';
import { usedMemory, type Stage } from './faults.js';
import { now } from './history.js';

const SAMPLES = 20;
const MB = 2 ** 20;
/** What the last quarter of a soak may add to its second. The first is for warming up. */
const GROWTH_MB = { 'Node heap': 2, Redis: 1 };

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1]!;

/** Prints the largest heap and the masters' memory until `end`, and names what grew. */
export async function watchMemory({ fleet, redis }: Stage, end: number) {
  const samples: Record<string, number>[] = [];
  const start = now();
  for (let count = 1; count <= SAMPLES; count++) {
    await sleep(start + ((end - start) * count) / SAMPLES - now());
    const heaps = await Promise.all(fleet.members.map((member) => member.call('heapBytes')));
    const masters = await Promise.all((await redis.masters()).map(usedMemory));
    const sample = {
      'Node heap': Math.max(...heaps) / MB,
      Redis: masters.reduce((sum, bytes) => sum + bytes) / MB,
    };
    samples.push(sample);
    const figures = Object.entries(sample).map(([name, mb]) => `${name} ${mb.toFixed(2)} MB`);
    console.log(`  ${((now() - start) / 1000).toFixed().padStart(5)} s  ${figures.join('  ')}`);
  }
  return Object.entries(GROWTH_MB).flatMap(([name, allowed]) => {
    const [early, late] = [1, 3].map((quarter) =>
      median(
        samples.slice((quarter * SAMPLES) / 4, ((quarter + 1) * SAMPLES) / 4).map((sample) => sample[name]!),
      ),
    ) as [number, number];
    return late - early > allowed ? `${name} grew from ${early.toFixed(2)} to ${late.toFixed(2)} MB` : [];
  });
}
