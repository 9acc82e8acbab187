export interface Member {
  /** Its place in its roster, or -1. */
  slot: number;
}

/**
 * A set for members that come and go with every call. A `Set` links its outgrown tables to their successors, which
 * keeps deleted members, and all that they refer to, alive until a full garbage collection.
 */
export class Roster<Item extends Member> {
  private readonly members: Item[] = [];

  get size(): number {
    return this.members.length;
  }

  /** A copy, so the roster may change while it is read. */
  list(): Item[] {
    return [...this.members];
  }

  add(member: Item): void {
    if (member.slot < 0) member.slot = this.members.push(member) - 1;
  }

  delete(member: Item): void {
    if (member.slot < 0) return;
    const last = this.members.pop()!;
    if (last !== member) this.members[(last.slot = member.slot)] = last;
    member.slot = -1;
  }
}
