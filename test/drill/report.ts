import { groupBy } from './evidence.js';
import type { Outcome } from './run.js';

const EXAMPLES = 3;

export const passed = ({ violations }: Outcome) => Object.values(violations).flat().length === 0;

function tally(names: string[]) {
  return [...groupBy(names, (name) => name)].map(([name, all]) => `${name} ${all.length}`).join(', ');
}

export function printSeed({ calls, faults, violations }: Outcome) {
  for (const { name, detail, start, end } of faults.slice(0, 20)) {
    console.log(
      `  ${start.toFixed().padStart(6)} to ${end.toFixed().padStart(6)} ms  ${name}${detail ? ` (${detail})` : ''}`,
    );
  }
  const errors = calls.flatMap(({ error }) => (error ? (error.code ?? error.name) : []));
  console.log(`  ${faults.length} faults, ${calls.length} calls; rejected: ${tally(errors) || 'none'}`);
  for (const [check, lines] of Object.entries(violations).filter(([, lines]) => lines.length > 0)) {
    console.log(`  BROKEN: ${check} (${lines.length})`);
    for (const line of lines.slice(0, EXAMPLES)) console.log(`    ${line}`);
  }
}

/** Adds up the seeds without keeping their histories. */
export class Summary {
  private readonly checks: Record<string, { violations: number; seeds: number }> = {};
  private readonly faults: string[] = [];
  private calls = 0;

  add({ calls, faults, violations }: Outcome) {
    this.calls += calls.length;
    this.faults.push(...faults.map(({ name }) => name));
    for (const [name, { length }] of Object.entries(violations)) {
      const check = (this.checks[name] ??= { violations: 0, seeds: 0 });
      check.violations += length;
      check.seeds += Math.sign(length);
    }
  }

  print() {
    console.table(this.checks);
    console.log(`${this.calls} calls through ${this.faults.length} faults: ${tally(this.faults.sort())}`);
  }
}
