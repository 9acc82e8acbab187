// npm run bench -- [filter…] [--on cluster] [--callers 1,64] [--part callers] [--write]: see docs/performance.md
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { chart } from './chart.js';
import { chosen, named } from './choices.js';
import { loadRows } from './load-rows.js';
import { FAILED, Part } from './page.js';
import {
  callersOf,
  compare,
  FULL_COLUMNS,
  fullCells,
  ratioText,
  targetOf,
  valueText,
  type Comparison,
} from './report.js';
import type { Row } from './row.js';
import type { Job, Pair } from './run-row.js';
import { SETTINGS, type Setting } from './settings.js';
import { describeMachine, inVenue, runIn, stopDatabases } from './venue.js';

const SWEEP = [1, 8, 64, 256];
/** In the full table, the rounds of a row with a target are this many times as long. */
const TARGET_STRETCH = 2;

const { values, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    on: { type: 'string' },
    part: { type: 'string' },
    callers: { type: 'string' },
    rounds: { type: 'string', default: '7' },
    'round-ms': { type: 'string', default: '120' },
    'all-peers': { type: 'boolean', default: false },
    write: { type: 'boolean', default: false },
  },
});
const [rounds, roundMs] = [Number(values.rounds), Number(values['round-ms'])];

function runsOn(row: Row, setting?: Setting): boolean {
  return !setting || (!row.setting && Boolean(row.uses?.includes(SETTINGS[setting])));
}

/** For each number of callers, the comparisons with the best peer first; none if the row failed. */
async function measure(
  row: Row,
  callers: number[],
  setting = row.setting,
  stretch = 1,
): Promise<Comparison[][]> {
  const job: Job = {
    row: row.name,
    callers,
    rounds,
    roundMs: roundMs * stretch,
    allPeers: values['all-peers'],
  };
  const results = await inVenue(setting, (venue) =>
    runIn<Pair[][]>(venue, join(__dirname, 'run-row.ts'), job),
  );
  return callers.map((count, at) => (results ? compare(row, count, results[at]!) : []));
}

async function method(setting?: Setting): Promise<string> {
  return `${await describeMachine(setting)}. The median ratio of ${rounds} rounds of ${roundMs} ms, in turns.`;
}

async function results(part: Part, rows: Row[]): Promise<void> {
  const bars: { label: string; ratio: number }[] = [];
  for (const setting of chosen('--on', values.on, SETTINGS) ?? [undefined]) {
    part.table(
      `${setting ? `On ${setting}: ` : ''}${await method(setting)} Rows with a target have rounds of ${roundMs * TARGET_STRETCH} ms.`,
      FULL_COLUMNS,
    );
    for (const row of rows.filter((one) => runsOn(one, setting))) {
      const callers = values.callers?.split(',').map(Number) ?? [callersOf(row)];
      for (const all of await measure(row, callers, setting, row.target ? TARGET_STRETCH : 1)) {
        if (all.length === 0) part.row([row.name, '', FAILED]);
        for (const comparison of values['all-peers'] ? all : all.slice(0, 1)) {
          const target = setting ? undefined : targetOf(row, comparison.callers);
          part.row(fullCells(comparison, target));
          if (target) bars.push({ label: row.name, ratio: comparison.ratio });
        }
      }
    }
  }
  if (values.write) writeFileSync('docs/performance.svg', chart(bars));
}

/** The compact tables hold the rows that have a target, or else those that a filter names. */
const headline = (rows: Row[]): Row[] =>
  filters.length > 0 ? rows : rows.filter((row) => row.target && SWEEP.includes(callersOf(row)));

async function callers(part: Part, rows: Row[]): Promise<void> {
  part.table(await method(), [
    'Work',
    'Target',
    ...SWEEP.map((count) => `${count} caller${count > 1 ? 's' : ''}`),
  ]);
  for (const row of headline(rows)) {
    const targets = SWEEP.filter((count) => targetOf(row, count)).map(
      (count) => `${targetOf(row, count)}× at ${count}`,
    );
    const cells = (await measure(row, SWEEP)).map(([best]) =>
      best ? `${ratioText(best)} (${valueText(row, best.ours.value)})` : FAILED,
    );
    part.row([row.name, targets.join(', '), ...cells]);
  }
}

async function settings(part: Part, rows: Row[]): Promise<void> {
  const names = chosen('--on', values.on, SETTINGS) ?? (Object.keys(SETTINGS) as Setting[]);
  const delayed = /round trip.*/.exec(await describeMachine('delay'))![0];
  part.table(`${await method()} With \`delay\`: ${delayed}.`, ['Work', ...names]);
  for (const row of headline(rows).filter((one) => names.some((setting) => runsOn(one, setting)))) {
    const cells: string[] = [];
    for (const setting of names) {
      const [[best] = []] = runsOn(row, setting) ? await measure(row, [callersOf(row)], setting) : [];
      cells.push(best ? ratioText(best) : runsOn(row, setting) ? FAILED : '');
    }
    part.row([row.name, ...cells]);
  }
}

const PARTS = { results, callers, settings };

async function main(): Promise<void> {
  if (values.write && (filters.length > 0 || values.on || values.callers || values['all-peers'])) {
    throw new Error('--write replaces whole tables, so it takes no filter, --on, --callers or --all-peers');
  }
  const rows = named(await loadRows(), filters);
  if (rows.length === 0) throw new Error(`No row's name holds ${filters.join(' or ')}`);
  const all = Object.keys(PARTS) as (keyof typeof PARTS)[];
  for (const name of chosen('--part', values.part, PARTS) ?? (values.write ? all : all.slice(0, 1))) {
    const part = new Part(name);
    await PARTS[name](part, rows);
    if (values.write) await part.write();
  }
}

void main().finally(stopDatabases);
