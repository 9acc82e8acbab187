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

/** The toolkit and one peer in one round. A ratio above 1 is a win. */
export interface Pair {
  readonly ours: Sample;
  readonly peer: Sample & { name: string };
  readonly ratio: number;
}

/** After its second round, a peer goes on only if it has this share of the best peer's speed. */
const CONTENDING = 0.5;
/** V8 takes about this long to finish optimising a contender that makes some thousand calls a second. */
const WARM_UP_MS = 600;

/** For each peer, the round with the median ratio. */
async function race(
  contenders: Contender[],
  job: Job,
  speedOf: (sample: Sample) => number,
  warmUpMs: number,
): Promise<Pair[]> {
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
  // A shared machine's speed drifts, so a sample is compared only with one of its own round.
  return entries.slice(1).map(({ contender: { name }, samples }) => {
    const pairs = samples.map((sample, round) => {
      const ours = entries[0]!.samples[round]!;
      return { ours, peer: { name, ...sample }, ratio: speedOf(ours) / speedOf(sample) };
    });
    return pairs.sort((a, b) => a.ratio - b.ratio)[job.rounds >> 1]!;
  });
}

async function measure(job: Job): Promise<Pair[][]> {
  const row = (await loadRows()).find(({ name }) => name === job.row)!;
  const speedOf = ({ value }: Sample): number => (row.unit === 'ms' ? 1 / value : value);
  // Most callers first, since they warm the code up soonest.
  const counts = [...job.callers].sort((a, b) => b - a);
  return withStage(counts[0]!, job.roundMs, async (stage) => {
    const { ours, peers } = await row.setUp(stage);
    for (const contender of [ours, ...peers]) await contender.measure();
    const results = new Map<number, Pair[]>();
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
