export const CHECK_NAMES = ['version', 'writes', 'eviction', 'persistence', 'replicas', 'acl'] as const;

/** A check of the Redis server that runs at start-up and in the doctor. */
export type CheckName = (typeof CHECK_NAMES)[number];

/**
 * - `error`: calls fail.
 * - `warning`: calls work, and a fault costs more than it need.
 * - `unknown`: the server would not tell.
 */
type Level = 'ok' | 'unknown' | 'warning' | 'error';

export interface Verdict {
  readonly level: Level;
  readonly message: string;
  readonly fix?: string;
}

export interface Finding extends Verdict {
  readonly check: CheckName | 'connection' | 'keys';
}
