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

/** After the first timed round, a peer goes on only if it has this share of the best peer's speed. */
const CONTENDING = 0.5;

async function race(
  contenders: Contender[],
  job: Job,
  speedOf: (sample: Sample) => number,
): Promise<Medians> {
  let entries = contenders.map((contender) => ({ contender, samples: [] as Sample[], best: 0 }));
  // Round 0 warms up.
  for (let round = 0; round <= job.rounds; round++) {
    for (const entry of entries) {
      const sample = await entry.contender.measure();
      entry.best = Math.max(entry.best, speedOf(sample));
      if (round > 0) entry.samples.push(sample);
    }
    if (round !== 1 || job.allPeers) continue;
    const bar = CONTENDING * Math.max(...entries.slice(1).map(({ best }) => best));
    entries = entries.filter(({ best }, at) => at === 0 || best >= bar);
  }
  return entries.map(({ contender, samples }) => ({
    name: contender.name,
    ...samples.sort((a, b) => a.value - b.value)[job.rounds >> 1]!,
  }));
}

async function measure(job: Job): Promise<Medians[]> {
  const row = (await loadRows()).find(({ name }) => name === job.row)!;
  const speedOf = ({ value }: Sample): number => (row.unit === 'ms' ? 1 / value : value);
  const results: Medians[] = [];
  for (const callers of job.callers) {
    await withStage(callers, job.roundMs, async (stage) => {
      const { ours, peers } = await row.setUp(stage);
      results.push(await race([ours, ...peers], job, speedOf));
    });
  }
  return results;
}

void measure(JSON.parse(process.argv[2]!) as Job).then((results) =>
  process.send!(results, () => process.exit()),
);
