import { hostname } from 'node:os';
import type { Handler } from '../redis/batch.js';
import type { Batcher } from '../redis/batcher.js';
import { laneOf } from '../redis/keys.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Request } from '../redis/script.js';
import type { Claim } from './claim.js';
import type { LockHolder, LockStatus } from './lock.types.js';
import { ACQUIRE, INSPECT, RELEASE, RENEW } from './lua/generated.js';
import { SHARED } from './terms.js';

/** The fencing token, a refusal, or a place in the queue and the longest useful pause. */
export type Answer = number | 'busy' | ['waiting', number];

type HolderReply = [process: string, permits: number, token: number, since: number, expires: number];

/** The lock's calls to Redis. */
export class LockScripts {
  /** Where this process hears that a waiter's turn has come. */
  readonly channel: string;

  private readonly acquires: Batcher<Claim, Answer, Answer>;
  private readonly releases: Record<'end' | 'void', Batcher<Claim, boolean, number>>;
  private readonly renewals: Batcher<{ claim: Claim; leaseMs: number }, boolean, string>;
  private readonly inspections: Batcher<string, LockStatus, [number, ...HolderReply[]]>;

  constructor(redis: RedisLayer) {
    const keys = redis.keys('lock');
    const channels = redis.channel('lock', '');
    const processName = `${hostname()}:${process.pid}`;
    this.channel = channels + redis.clientId;

    const name = (claim: Claim, request: Request): void => {
      request.keys.push(keys.key(claim.lane, claim.key));
      request.args.push(claim.id);
    };
    this.acquires = redis.batcher({
      script: ACQUIRE,
      effect: 'once',
      preamble: ({ args }) => args.push(channels, processName),
      encode(claim, request) {
        name(claim, request);
        request.args.push(termsText(claim));
      },
      decode: (answer) => answer,
    });
    const releaser = (how: string): Batcher<Claim, boolean, number> =>
      redis.batcher({
        script: RELEASE,
        effect: 'once',
        preamble: ({ args }) => args.push(channels, how),
        encode: name,
        decode: (held) => held === 1,
      });
    this.releases = { end: releaser('end'), void: releaser('void') };
    this.renewals = redis.batcher({
      script: RENEW,
      effect: 'repeatable',
      batchSize: 100,
      encode({ claim, leaseMs }, request) {
        name(claim, request);
        request.args.push(leaseMs);
      },
      decode: (status) => status === 'held',
    });
    this.inspections = redis.batcher({
      script: INSPECT,
      effect: 'read',
      mergeBy: (key) => key,
      encode: (key, request) => request.keys.push(keys.key(laneOf(key), key)),
      decode: ([waiting, ...holders]) => ({
        holders: holders.map(holderOf).sort((a, b) => a.token - b.token),
        waiting,
      }),
    });
  }

  acquire<Next = Answer>(
    claim: Claim,
    onResult?: Handler<Answer, Next>,
    onError?: Handler<unknown, Next>,
  ): Promise<Next> {
    return this.acquires.run(claim.lane, claim, onResult, onError);
  }

  /** The result is whether the claim still held the lock, as it is for `renew`. */
  release(claim: Claim, onResult: Handler<boolean, void>, onError: Handler<unknown, void>): Promise<void> {
    return (claim.unsure ? this.releases.void : this.releases.end).run(claim.lane, claim, onResult, onError);
  }

  renew(claim: Claim, leaseMs: number): Promise<boolean> {
    return this.renewals.run(claim.lane, { claim, leaseMs });
  }

  inspect(key: string): Promise<LockStatus> {
    return this.inspections.run(laneOf(key), key);
  }
}

let last = { leaseMs: 0, permits: 0, waits: false, text: '' };

/** Calls in a row mostly have the same terms, and ioredis is slow to write a string that was just joined. */
function termsText({ terms: { leaseMs, permits }, waits }: Claim): string {
  if (leaseMs !== last.leaseMs || permits !== last.permits || waits !== last.waits) {
    last = { leaseMs, permits, waits, text: [leaseMs, permits, waits ? 'wait' : 'try'].join(' ') };
  }
  return last.text;
}

function holderOf([process, permits, token, since, expires]: HolderReply): LockHolder {
  const mode = permits === 1 ? 'exclusive' : permits === SHARED ? 'shared' : 'semaphore';
  return { process, mode, token, since: new Date(since), expiresAt: new Date(expires) };
}
