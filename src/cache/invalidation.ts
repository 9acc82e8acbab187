import { laneOf } from '../redis/keys.js';
import type { Argument, Request } from '../redis/script.js';
import { Subject, type CacheKeys } from './cache-keys.js';

/** A write, as the cache hears of it. With `fields`, it is a patch of a hash. */
export interface Change {
  readonly subject: string;
  readonly fields?: [name: string, member: string][];
}

export interface Manner {
  readonly step: 'now' | 'hold' | 'release';
  readonly token: string;
  /** Whether a patch's values are known to be in SQL. */
  readonly committed?: boolean;
}

/** Changes to one home. */
export interface Invalidation {
  readonly home: number;
  readonly changes: Change[];
  readonly manner: Manner;
}

/** Writes invalidations of one home and manner as one entry of `lua/invalidate.lua`. */
export function writeEntry(keys: CacheKeys, request: Request, merged: readonly Invalidation[]): void {
  const { home, manner } = merged[0]!;
  const wide = new Set<string>();
  const ids: string[] = [];
  const filters: string[] = [];
  const doomed: string[] = [];
  const patched: string[] = [];
  const patches: Argument[] = [];
  const placeByLane: number[] = [];
  const places: number[] = [];
  for (const { changes } of merged) {
    for (const { subject, fields } of changes) {
      const key = Subject.keyIn(subject);
      if (key === undefined) {
        wide.add(subject);
        continue;
      }
      const lane = laneOf(key);
      ids.push(subject);
      // Counted from 1, as Lua does.
      places.push((placeByLane[lane] ??= filters.push(...keys.filters[lane]!) - 1));
      doomed.push(keys.leases.key(lane, key));
      (fields?.length ? patched : doomed).push(keys.entries.key(lane, key));
      if (!fields?.length) continue;
      patches.push(subject, fields.length);
      for (const [name, member] of fields) patches.push(name, manner.committed ? member : '');
    }
  }
  if (wide.has(Subject.ALL)) doomed.push(...keys.clearedIn(home));

  keys.addHome(request, home);
  request.keys.push(...filters, ...doomed, ...patched);
  // No id or tag holds NUL.
  request.args.push(manner.step, manner.token, [...wide, ...ids].join('\0'), String.fromCharCode(...places));
  request.args.push(filters.length, doomed.length, patched.length, ...patches);
}
