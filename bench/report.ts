import { readFileSync, writeFileSync } from 'node:fs';
import { format } from 'prettier';
import { chart } from './chart.js';
import type { Row } from './row.js';
import type { Medians } from './run-row.js';

const PAGE = 'docs/performance.md';

/** The toolkit beside one peer. A ratio above 1 is a win. */
export interface Comparison {
  readonly row: Row;
  readonly callers: number;
  readonly ours: Medians[number];
  readonly peer: Medians[number];
  readonly ratio: number;
  readonly target?: number;
}

/** Best peer first. */
export function compare(row: Row, callers: number, [ours, ...peers]: Medians): Comparison[] {
  const target = callers === (row.callers ?? 64) ? row.target : undefined;
  return peers
    .map((peer) => {
      const ratio = row.unit === 'ms' ? peer.value / ours!.value : ours!.value / peer.value;
      return { row, callers, ours: ours!, peer, ratio, target };
    })
    .sort((a, b) => a.ratio - b.ratio);
}

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const rough = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

const COLUMNS = [
  'Work',
  'Callers',
  'Ratio',
  'Target',
  'Toolkit',
  'Best peer',
  'p50 ms',
  'p99 ms',
  'Redis µs',
];
const cells = (values: unknown[]): string => `| ${values.join(' | ')} |`;

export const TABLE_HEAD = `${cells(COLUMNS)}\n${cells(COLUMNS.map(() => '---'))}`;

export function tableLine({ row, callers, ours, peer, ratio, target }: Comparison): string {
  const figure = ({ value, extras = {} }: Medians[number]): string =>
    [
      `${compact.format(value)}${row.unit === 'ms' ? ' ms' : '/s'}`,
      ...Object.entries(extras).map(([label, extra]) => `${label} ${compact.format(extra)}`),
    ].join(', ');
  // Below this, a row has not used the stage's Redis, or has waited for nothing.
  const short = (value = 0): string => (value < 0.01 ? '–' : rough.format(value));
  const pairs = (['p50', 'p99', 'redisMicros'] as const).map(
    (name) => `${short(ours[name])} : ${short(peer[name])}`,
  );
  const ratios = [`${ratio.toFixed(2)}×`, target ? `${target}×` : ''];
  return cells([row.name, callers, ...ratios, figure(ours), `${peer.name}: ${figure(peer)}`, ...pairs]);
}

/** Replaces the table in the docs, and the chart of the rows that have a target. */
export async function publish(method: string, comparisons: Comparison[]): Promise<void> {
  const table = [method, '', TABLE_HEAD, ...comparisons.map(tableLine)].join('\n');
  const page = readFileSync(PAGE, 'utf8').replace(
    /(<!-- results -->).*(<!-- end -->)/s,
    (_, start: string, end: string) => [start, table, end].join('\n\n'),
  );
  writeFileSync(PAGE, await format(page, { parser: 'markdown' }));
  const bars = comparisons
    .filter(({ target }) => target)
    .map(({ row, ratio }) => ({ label: row.name, ratio }));
  writeFileSync('docs/performance.svg', chart(bars));
}
