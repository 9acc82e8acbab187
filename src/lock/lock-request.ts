import { InvalidArgumentError } from '../core/errors.js';
import { idText, type Id } from '../core/id.js';
import { LockBusyError } from './lock.errors.js';
import type { LockKeys } from './lock.types.js';
import type { Terms } from './terms.js';

const MAX_KEYS = 256;

/** Something that waits, and can be told to look again. */
export interface Sleeper {
  wake?: () => void;
}

/** One call's keys and terms, and the time that it has left to wait. */
export class LockRequest {
  /** In the one order in which everybody takes keys, so that two requests never wait for each other. */
  readonly keys: readonly string[];
  /** The key that the caller named first. */
  readonly mainKey: string;
  readonly startedAt = performance.now();
  /** Who was in the way, when it was not another holder in Redis. */
  obstacle?: string;

  constructor(
    keys: LockKeys,
    readonly terms: Terms,
    readonly signal?: AbortSignal,
  ) {
    if (Array.isArray(keys)) {
      if (keys.length === 0 || keys.length > MAX_KEYS) {
        throw new InvalidArgumentError(`a lock takes 1 to ${MAX_KEYS} keys; got ${keys.length}`);
      }
      const texts = Array.from(keys as Id[], (key) => idText(key, 'key'));
      this.mainKey = texts[0]!;
      this.keys = [...new Set(texts)].sort();
    } else {
      this.mainKey = idText(keys as Id, 'key');
      this.keys = [this.mainKey];
    }
  }

  /** Sleeps for `ms` at most. Resolves to false at once if the wait is over, and rejects if it is aborted. */
  async pause(ms: number, sleeper: Sleeper = {}): Promise<boolean> {
    const { signal } = this;
    signal?.throwIfAborted();
    const left = this.startedAt + this.terms.waitMs - performance.now();
    if (left <= 0) return false;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        sleeper.wake = undefined;
        resolve();
      };
      const timer = setTimeout(wake, Math.ceil(Math.min(ms, left)));
      signal?.addEventListener('abort', wake);
      sleeper.wake = wake;
    });
    signal?.throwIfAborted();
    return true;
  }

  busy(): LockBusyError {
    return new LockBusyError(this.keys, this.terms.waitMs, this.obstacle);
  }
}
