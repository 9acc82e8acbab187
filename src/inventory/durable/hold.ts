import type { Entry, Move, Posting, Schedule, Stamp } from '../ledger.js';

/** Holds wait for one commit anyway, so a batch is as large as keeps its script well under 5 ms. */
export const HOLDS_PER_BATCH = 64;

/** A posting that Redis has admitted, and keeps units for until it is settled. */
export interface Hold {
  readonly posting: Posting;
  readonly stamp: Stamp;
}

/** `refused` is a rollback because the store did not agree with the copies. */
export type Ending = 'committed' | 'rolledBack' | 'refused';

/** The moves of a hold, with the buyer only where the units count toward a cap. */
export function countedMoves({ posting, stamp }: Hold): Move[] {
  return posting.moves.map((move, at) =>
    move.buyer === undefined || move.followUp || stamp.terms[at]![1] !== null
      ? move
      : { ...move, buyer: undefined },
  );
}

/** The entries that a hold writes. */
export function entriesOf({
  posting: { added, revised },
  stamp,
}: Hold): { id: string; entry: Entry; next: Schedule }[] {
  const entries = revised ? [revised] : [];
  if (added)
    entries.push({ id: added.id, entry: { revision: 1, request: added.request, stamp }, next: added.next });
  return entries;
}
