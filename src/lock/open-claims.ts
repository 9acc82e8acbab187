import type { Claim } from './claim.js';

/** A set of claims. A `Set` that gains and loses a member with every lock keeps the garbage collector busy. */
export class OpenClaims {
  private readonly claims: Claim[] = [];

  /** A copy, so the set may change while it is read. */
  list(): Claim[] {
    return [...this.claims];
  }

  add(claim: Claim): void {
    if (claim.slot < 0) claim.slot = this.claims.push(claim) - 1;
  }

  delete(claim: Claim): void {
    if (claim.slot < 0) return;
    const last = this.claims.pop()!;
    if (last !== claim) this.claims[(last.slot = claim.slot)] = last;
    claim.slot = -1;
  }
}
