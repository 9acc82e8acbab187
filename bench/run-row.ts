// Measures one row. Each has a process of its own, so that none inherits another's heap or async hooks.
import { loadRows } from './load-rows.js';
import type { Sample } from './row.js';
import { Stage } from './stage.js';

export interface Job {
  readonly row: string;
  readonly callers: number;
  readonly rounds: number;
  readonly roundMs: number;
}

/** Each contender's median round, ours first. */
export type Medians = (Sample & { name: string })[];

async function measure({ row: name, callers, rounds, roundMs }: Job): Promise<Medians> {
  const row = (await loadRows()).find((candidate) => candidate.name === name)!;
  const stage = new Stage(callers, roundMs);
  try {
    const { ours, peers } = await row.setUp(stage);
    const entries = [ours, ...peers].map((contender) => ({ contender, samples: [] as Sample[] }));
    for (const { contender } of entries) await contender.measure();
    for (let round = 0; round < rounds; round++) {
      for (const { contender, samples } of entries) samples.push(await contender.measure());
    }
    return entries.map(({ contender, samples }) => ({
      name: contender.name,
      ...samples.sort((a, b) => a.value - b.value)[rounds >> 1]!,
    }));
  } finally {
    await stage.close();
  }
}

void measure(JSON.parse(process.argv[2]!) as Job).then((medians) =>
  process.send!(medians, () => process.exit()),
);
