import type { ExecutionContext } from '@nestjs/common';
import { Attachment } from '../../core/attachment.js';
import { RedisUnavailableError, type RedisToolkitError } from '../../core/errors.js';
import type { Id } from '../../core/id.js';
import type { Bucket, Charge } from '../bucket.js';
import type { Counts } from '../counts.js';
import { RateLimitedError, toSeconds } from '../ratelimit.errors.js';
import { decisive, type Verdict } from '../verdict.js';
import type { Policy } from './guard.options.js';
import { describeLimits, setHeader, type Report } from './headers.js';
import { addressOf, identify } from './identity.js';
import type { Transport } from './transports.js';

/** A guard's policy on one handler. */
export interface RouteLimit {
  readonly policy: Policy;
  readonly bucket: Bucket;
  /** For the headers. */
  readonly name: string;
}

interface PlainLimit extends RouteLimit {
  readonly policy: Policy & { limit: number; cost: number; by?: 'ip' | 'user' };
}

/** What the guards of one call have done so far. */
interface Progress {
  readonly ran: Policy[];
  readonly done: Set<Policy>;
  readonly reports: Report[];
}

// Nest gives all the guards of one call the same context.
const progressOf = new Attachment<ExecutionContext, Progress>();

/** Enforces the limits of one handler. */
export class RouteLimits {
  /**
   * `groups` has, for each place that a guard is named in, its own limit and those of the guards that follow it
   * with no other kind of guard between. The first of a group charges them all, so that they are all or nothing.
   */
  constructor(
    private readonly counts: Counts,
    private readonly transport: Transport,
    readonly groups: Map<Policy, RouteLimit[][]>,
    private readonly hasSeveralGuards: boolean,
  ) {}

  enforce(policy: Policy, context: ExecutionContext): true | Promise<true> {
    const groups = this.groups.get(policy)!;
    if (!this.hasSeveralGuards) return groups[0]!.length === 0 || this.charge(groups[0]!, context, []);

    const progress = progressOf.getOrInsertComputed(context, () => ({
      ran: [],
      done: new Set(),
      reports: [],
    }));
    const { ran, done, reports } = progress;
    const group = groups[ran.filter((earlier) => earlier === policy).length] ?? [];
    const limits = group.filter((limit) => !done.has(limit.policy));
    ran.push(policy);
    for (const limit of limits) done.add(limit.policy);
    return limits.length === 0 || this.charge(limits, context, reports);
  }

  /** Limits with no functions need not wait for anything, and so cost a request a single promise. */
  private charge(limits: RouteLimit[], context: ExecutionContext, reports: Report[]): Promise<true> {
    if (!limits.every(isPlain)) return this.computeAndCharge(limits, context, reports);
    const charges = limits.map(({ policy: { by, limit, cost }, bucket }) =>
      bucket.charge(identify(by, this.transport, context), limit, cost),
    );
    return this.consume(limits, charges, context, reports);
  }

  private async computeAndCharge(
    limits: RouteLimit[],
    context: ExecutionContext,
    reports: Report[],
  ): Promise<true> {
    const charged: RouteLimit[] = [];
    const charges: Charge[] = [];
    for (const limit of limits) {
      const charge = await this.computedCharge(limit, context);
      if (!charge) continue;
      charged.push(limit);
      charges.push(charge);
    }
    return charges.length === 0 || this.consume(charged, charges, context, reports);
  }

  private consume(
    limits: RouteLimit[],
    charges: Charge[],
    context: ExecutionContext,
    reports: Report[],
  ): Promise<true> {
    const limitOf = ({ charge }: Verdict): RouteLimit =>
      limits[charges.findIndex(({ key }) => key === charge.key)]!;
    return this.counts.consume<true>(charges, (verdicts) => {
      for (const verdict of verdicts) {
        const { policy, name } = limitOf(verdict);
        if (policy.headers) reports.push({ name, charge: verdict.charge, result: verdict.result });
      }
      const response = this.transport.response?.(context);
      if (response && reports.length > 0) describeLimits(response, reports);

      const verdict = decisive(verdicts);
      if (verdict.result.allowed) return true;
      if (response) setHeader(response, 'retry-after', `${toSeconds(verdict.result.retryAfterMs)}`);
      return this.refuse(refusalOf(verdict, limitOf(verdict).policy));
    });
  }

  private async refuse(error: RedisToolkitError): Promise<never> {
    throw await this.transport.error(error);
  }

  private async computedCharge(
    { policy, bucket }: RouteLimit,
    context: ExecutionContext,
  ): Promise<Charge | undefined> {
    const request = this.transport.request(context);
    if (policy.skip && (await policy.skip(request, context))) return undefined;
    const limit = typeof policy.limit === 'number' ? policy.limit : await policy.limit(request, context);
    if (limit === Infinity) return undefined;
    const cost = typeof policy.cost === 'number' ? policy.cost : await policy.cost(request, context);
    if (typeof policy.by !== 'function')
      return bucket.charge(identify(policy.by, this.transport, context), limit, cost);
    const key: Id = (await policy.by(request, context)) ?? '';
    return bucket.charge(key === '' ? addressOf(this.transport, context) : key, limit, cost);
  }
}

function isPlain(routeLimit: RouteLimit): routeLimit is PlainLimit {
  const { skip, limit, cost, by } = routeLimit.policy;
  return !skip && typeof limit === 'number' && typeof cost === 'number' && typeof by !== 'function';
}

function refusalOf(
  { charge, result }: Verdict,
  { message }: Policy,
): RateLimitedError | RedisUnavailableError {
  return result.degraded && charge.rule.bucket.onOutage === 'deny'
    ? new RedisUnavailableError("a rate limit with onOutage: 'deny' refuses every call")
    : new RateLimitedError(result, message);
}
