import { compact, rough } from './page.js';
import type { Row, Sample } from './row.js';
import type { Pair } from './run-row.js';

/** What a row that waits for Redis alone must reach with one caller. */
const LONE_TARGET = 0.8;

export interface Comparison extends Pair {
  readonly row: Row;
  readonly callers: number;
}

export const callersOf = (row: Row): number => row.callers ?? 64;

export function targetOf(row: Row, callers: number): number | undefined {
  if (callers === callersOf(row)) return row.target;
  const redisOnly = row.uses?.includes('redis') && !row.uses.includes('sql') && row.unit !== 'ms';
  return callers === 1 && row.target && redisOnly ? LONE_TARGET : undefined;
}

/** Best peer first. */
export function compare(row: Row, callers: number, pairs: Pair[]): Comparison[] {
  return pairs.map((pair) => ({ row, callers, ...pair })).sort((a, b) => a.ratio - b.ratio);
}

export const ratioText = ({ ratio }: Comparison): string => `${ratio.toFixed(2)}×`;

export const valueText = ({ unit }: Row, value: number): string =>
  `${compact.format(value)}${unit === 'ms' ? ' ms' : '/s'}`;

export const FULL_COLUMNS = [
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

export function fullCells(comparison: Comparison, target?: number): unknown[] {
  const { row, callers, ours, peer } = comparison;
  const figure = ({ value, extras = {} }: Sample): string =>
    [
      valueText(row, value),
      ...Object.entries(extras).map(([label, extra]) => `${label} ${compact.format(extra)}`),
    ].join(', ');
  // Below this, a row has not used the stage's Redis, or has waited for nothing.
  const short = (value = 0): string => (value < 0.01 ? '–' : rough.format(value));
  const pairs = (['p50', 'p99', 'redisMicros'] as const).map(
    (name) => `${short(ours[name])} : ${short(peer[name])}`,
  );
  const ratios = [ratioText(comparison), target ? `${target}×` : ''];
  return [row.name, callers, ...ratios, figure(ours), `${peer.name}: ${figure(peer)}`, ...pairs];
}
