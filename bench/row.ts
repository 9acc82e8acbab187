import type { Setting, Use } from './settings.js';
import type { Stage } from './stage.js';

export interface Sample {
  /** In the row's unit. */
  readonly value: number;
  /** Latencies, in milliseconds. */
  readonly p50?: number;
  readonly p99?: number;
  /** CPU time of the stage's Redis for each call. */
  readonly redisMicros?: number;
  /** Other figures, by their label, such as `{ 'mean batch': 24 }`. */
  readonly extras?: Record<string, number>;
}

export interface Contender {
  readonly name: string;
  /** Runs one round. It throws if the timed work gave a wrong result. */
  measure(): Promise<Sample>;
}

export interface Row {
  /** Starts with the feature's folder name, which makes it a filter. */
  readonly name: string;
  /** The ratio to the best peer that we aim for at the row's own number of callers. */
  readonly target?: number;
  /** Default 64. */
  readonly callers?: number;
  /** Calls a second by default. Lower is better for `ms`. */
  readonly unit?: '/s' | 'ms';
  /** Decides which settings touch the row. With none, it runs under no setting. */
  readonly uses?: readonly Use[];
  /** A setting that is part of the row's work. It then runs under no other. */
  readonly setting?: Setting;
  setUp(stage: Stage): Promise<{ ours: Contender; peers: Contender[] }>;
}
