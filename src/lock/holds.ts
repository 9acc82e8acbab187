import type { Claims } from './claims.js';
import { Hold, lossOf, releaseAll } from './hold.js';
import type { LockRequest } from './lock-request.js';

/** Knows which of its holds a new call may re-enter. */
export interface Owner {
  holdOf(key: string): Hold | undefined;
}

/** Takes keys for an owner: by re-entry where it holds them, and otherwise from Redis. */
export class Holds {
  constructor(private readonly claims: Claims) {}

  /** Takes all of `keys`, which are in the request's order, or none. Resolves to null when one is busy. */
  async takeAll(keys: readonly string[], request: LockRequest, owner?: Owner): Promise<Hold[] | null> {
    const holds: Hold[] = [];
    try {
      for (let tried = false; holds.length < keys.length; tried = true) {
        const hold = await this.take(keys[holds.length]!, request, owner, request.terms.waitMs > 0);
        if (!hold) break;
        holds.push(hold);
        if (!tried && keys.length > 2) holds.push(...(await this.takeFree(keys.slice(1), request, owner)));
      }
      const loss = lossOf(holds);
      if (loss) throw loss;
    } catch (error) {
      await releaseAll(holds);
      throw error;
    }
    if (holds.length === keys.length) return holds;
    await releaseAll(holds);
    return null;
  }

  /** Tries all keys in one exchange, and keeps those before the first busy one: more could deadlock. */
  private async takeFree(keys: string[], request: LockRequest, owner?: Owner): Promise<Hold[]> {
    // A key that fails here is asked for again alone, which reports the error.
    const holds = await Promise.all(
      keys.map((key) => this.take(key, request, owner, false).catch(() => null)),
    );
    const beyond = holds.includes(null) ? holds.splice(holds.indexOf(null)) : [];
    await releaseAll(beyond.filter((hold) => hold !== null));
    return holds as Hold[];
  }

  private async take(
    key: string,
    request: LockRequest,
    owner: Owner | undefined,
    waits: boolean,
  ): Promise<Hold | null> {
    for (let parent = owner?.holdOf(key); parent; parent = owner?.holdOf(key)) {
      const hold = await parent.enter(request, waits);
      if (hold) {
        await hold.refresh(request).catch(async (error: unknown) => {
          await hold.release();
          throw error;
        });
        return hold;
      }
      if (!parent.released) return null;
    }
    return this.claims.acquire(key, request, waits, (claim) => claim && new Hold(this.claims, claim));
  }
}
