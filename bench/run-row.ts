// Measures one row, in a process of its own.
import { loadRows } from './load-rows.js';
import type { Contender, Sample } from './row.js';
import { withStage } from './stage.js';

export interface Job {
  readonly row: string;
  readonly callers: number[];
  readonly rounds: number;
  readonly roundMs: number;
  /** Times every peer in every round. */
  readonly allPeers: boolean;
}

/** Each contender's median round, ours first. */
export type Medians = (Sample & { name: string })[];

/** After its second round, a peer goes on only if it has this share of the best peer's speed. */
const CONTENDING = 0.5;
/** V8 takes about this long to finish optimising a contender that makes some thousand calls a second. */
const WARM_UP_MS = 600;

async function race(
  contenders: Contender[],
  job: Job,
  speedOf: (sample: Sample) => number,
  warmUpMs: number,
): Promise<Medians> {
  const speeds: number[] = [];
  for (const contender of contenders) speeds.push(speedOf(await contender.measure()));
  const bar = job.allPeers ? 0 : CONTENDING * Math.max(...speeds.slice(1));
  const entries = contenders
    .filter((_, at) => at === 0 || speeds[at]! >= bar)
    .map((contender) => ({ contender, samples: [] as Sample[] }));
  for (const { contender } of entries) {
    for (const until = performance.now() + warmUpMs; performance.now() < until;) await contender.measure();
  }
  for (let round = 1; round <= job.rounds; round++) {
    for (const { contender, samples } of entries) samples.push(await contender.measure());
  }
  return entries.map(({ contender, samples }) => ({
    name: contender.name,
    ...samples.sort((a, b) => a.value - b.value)[job.rounds >> 1]!,
  }));
}

async function measure(job: Job): Promise<Medians[]> {
  const row = (await loadRows()).find(({ name }) => name === job.row)!;
  const speedOf = ({ value }: Sample): number => (row.unit === 'ms' ? 1 / value : value);
  // Most callers first, since they warm the code up soonest.
  const counts = [...job.callers].sort((a, b) => b - a);
  return withStage(counts[0]!, job.roundMs, async (stage) => {
    const { ours, peers } = await row.setUp(stage);
    for (const contender of [ours, ...peers]) await contender.measure();
    const results = new Map<number, Medians>();
    for (stage.callers of counts) {
      const warmUpMs = results.size === 0 ? WARM_UP_MS : 0;
      results.set(stage.callers, await race([ours, ...peers], job, speedOf, warmUpMs));
    }
    return job.callers.map((callers) => results.get(callers)!);
  });
}

void measure(JSON.parse(process.argv[2]!) as Job).then((results) =>
  process.send!(results, () => process.exit()),
);
