// Runs one scenario or one feature's heap test, in a process of its own.
import { withStage } from '../stage.js';
import { scenarios } from './growth.js';
import { features, heapSpans } from './heap.js';

const CALLERS = 64;
const TIMED_MS = 1000;

export type Job = { scenario: string; sizes: number[] } | { feature: string; calls: number; millis: number };

async function run(job: Job): Promise<unknown> {
  if ('feature' in job) {
    const feature = features.find(({ name }) => name === job.feature)!;
    return withStage(CALLERS, TIMED_MS, (stage) => heapSpans(stage, feature, job.calls, job.millis));
  }
  const scenario = scenarios.find(({ name }) => name === job.scenario)!;
  const costs: number[] = [];
  // The first run warms up.
  for (const size of [job.sizes[0]!, ...job.sizes]) {
    costs.push(await withStage(CALLERS, TIMED_MS, (stage) => scenario.cost(stage, size)));
  }
  return costs.slice(1);
}

void run(JSON.parse(process.argv[2]!) as Job).then((answer) => process.send!(answer, () => process.exit()));
