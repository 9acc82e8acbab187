import type { Claim } from './claim.js';
import type { Claims } from './claims.js';
import type { LockRequest, Sleeper } from './lock-request.js';
import { LockUpgradeError } from './lock.errors.js';
import { SHARED } from './terms.js';

/**
 * One call's share in a claim. Re-entry makes a tree of holds, in which each lets one child in at a time.
 * The claim ends when the whole tree has.
 */
export class Hold {
  released = false;

  private children = 0;
  private line?: Set<Sleeper>;

  constructor(
    private readonly claims: Claims,
    readonly claim: Claim,
    private readonly parent?: Hold,
  ) {}

  isWithin(other: Hold): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }

  /** Checks the mode, and refreshes the lease. */
  async refresh({ terms }: LockRequest): Promise<void> {
    const { claim, claims } = this;
    if (claim.terms.permits !== 1 && claim.terms.permits !== terms.permits)
      throw new LockUpgradeError(claim.key);
    await claims.renew(claim);
    if (terms.replicas > claim.terms.replicas) await claims.replicate(claim, terms.replicas);
  }

  /** Resolves to null if a sibling is still inside when the wait ends, or if this hold is released first. */
  async enter(request: LockRequest, waits: boolean): Promise<Hold | null> {
    const sleeper: Sleeper = {};
    const line = (this.line ??= new Set()).add(sleeper);
    try {
      while (!this.released && !this.admits(sleeper)) {
        if (waits && (await request.pause(Infinity, sleeper))) continue;
        request.obstacle = 'another call or transaction of the same owner';
        return null;
      }
      if (this.released) return null;
      this.children++;
      return new Hold(this.claims, this.claim, this);
    } finally {
      line.delete(sleeper);
      this.wakeNext();
    }
  }

  /** Never rejects. There is a promise only when Redis is told. */
  release(): Promise<void> | undefined {
    if (this.released) return undefined;
    this.released = true;
    this.wakeNext();
    return this.settle();
  }

  private get next(): Sleeper | undefined {
    return this.line?.values().next().value;
  }

  private admits(sleeper: Sleeper): boolean {
    return this.claim.terms.permits === SHARED || (this.children === 0 && this.next === sleeper);
  }

  private wakeNext(): void {
    if (this.released || this.children === 0) this.next?.wake?.();
  }

  private settle(): Promise<void> | undefined {
    if (!this.released || this.children > 0) return undefined;
    const { parent } = this;
    if (!parent) return this.claims.end(this.claim);
    parent.children--;
    parent.wakeNext();
    return parent.settle();
  }
}

export function releaseAll(holds: readonly Hold[]): Promise<unknown> | undefined {
  return holds.length === 1 ? holds[0]!.release() : Promise.all(holds.map(async (hold) => hold.release()));
}

/** Why one of the holds is lost, if any is. */
export function lossOf(holds: readonly Hold[]): Error | undefined {
  for (const { claim } of holds) if (claim.check()) return claim.loss;
  return undefined;
}
