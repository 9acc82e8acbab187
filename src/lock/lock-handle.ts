import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { quote } from '../core/quote.js';
import type { Tx } from '../core/transaction.js';
import { lossOf, releaseAll, type Hold } from './hold.js';
import type { Owner } from './holds.js';
import type { LockRequest } from './lock-request.js';
import type { Lock } from './lock.types.js';
import type { Ties } from './ties.js';

/** What a caller gets. It is also one link of a call chain: nested calls look for their keys in it. */
export class LockHandle implements Lock, Owner {
  private stopper?: AbortController;
  private ended = false;

  constructor(
    readonly ties: Ties,
    private readonly request: LockRequest,
    private readonly holds: readonly Hold[],
    private readonly outer?: LockHandle,
    /** A transaction will release the holds. */
    private tied = false,
  ) {}

  get token(): number {
    return this.tokenOf(this.request.mainKey);
  }

  get signal(): AbortSignal {
    const loss = lossOf(this.holds);
    if (!this.stopper) {
      this.stopper = new AbortController();
      if (loss) this.stopper.abort(loss);
      else if (!this.ended)
        for (const { claim } of this.holds) (claim.lossListeners ??= new Set()).add(this.stopper);
    }
    return this.stopper.signal;
  }

  /** This handle, or the nearest around it that still holds something. A chain keeps no ended links. */
  get living(): LockHandle | undefined {
    return this.holds[0]!.released ? this.outer?.living : this;
  }

  tokenOf(key: Id): number {
    const hold = this.find(idText(key, 'key'));
    if (!hold) throw new InvalidArgumentError(`${quote(key)} is not a key of this lock`);
    return hold.claim.token;
  }

  holdOf(key: string): Hold | undefined {
    const hold = this.find(key);
    return hold && !hold.released ? hold : this.outer?.holdOf(key);
  }

  release(): Promise<void> {
    const told = this.ended || this.tied;
    return Promise.resolve(this.end()).then(() => {
      if (!told) this.assertKept();
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  releaseAfter(tx: Tx): void {
    this.ties.of(tx).adopt(this.holds, this.request, this.tied);
    this.tied = true;
  }

  /** Releases, and never rejects. */
  end(): Promise<unknown> | undefined {
    if (this.ended || this.tied) return undefined;
    this.ended = true;
    if (this.stopper) for (const { claim } of this.holds) claim.lossListeners?.delete(this.stopper);
    return releaseAll(this.holds);
  }

  assertKept(): void {
    // A transaction that has ended was checked before its COMMIT, and must not look failed now.
    if (this.tied && this.holds[0]!.released) return;
    const loss = lossOf(this.holds);
    if (loss) throw loss;
  }

  private find(key: string): Hold | undefined {
    return this.holds.find(({ claim }) => claim.key === key);
  }
}
