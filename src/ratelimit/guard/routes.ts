import { Inject, Injectable, type ExecutionContext } from '@nestjs/common';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { toMillis } from '../../core/duration.js';
import { Buckets } from '../buckets.js';
import { Counts } from '../counts.js';
import { nameOf, type Policy } from './guard.options.js';
import { quotedName } from './headers.js';
import { RouteLimits, type RouteLimit } from './route-limits.js';
import { routeName } from './route-name.js';
import { skips } from './skip-rate-limit.js';
import { transportOf } from './transports.js';

const GUARDS_METADATA = '__guards__';

/** The policy of each guard that `RateLimit` made, by its class and by its instances. */
export const policies = new WeakMap<object, Policy>();

/** One of a handler's guards. Other kinds of guard have no policy. */
interface Link {
  readonly policy?: Policy;
  readonly skipped: boolean;
}

/** Works out, on a handler's first call, what its guards mean together. */
@Injectable()
export class Routes {
  // By class first, since subclasses share the handlers that they inherit.
  private readonly known = new WeakMap<object, Map<object, Map<string, RouteLimits>>>();

  constructor(
    @Inject(Buckets) private readonly buckets: Buckets,
    @Inject(Counts) private readonly counts: Counts,
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {}

  declare(policy: Policy): void {
    if (policy.bucket === undefined) return;
    this.buckets.declare(policy.bucket, policy, typeof policy.limit === 'number' ? policy.limit : undefined);
  }

  enforce(policy: Policy, context: ExecutionContext): true | Promise<true> {
    const route = this.routeOf(context);
    if (!route.groups.has(policy)) route.groups.set(policy, [this.unlisted(policy, context)]);
    return route.enforce(policy, context);
  }

  private routeOf(context: ExecutionContext): RouteLimits {
    return this.known
      .getOrInsertComputed(context.getClass(), () => new Map())
      .getOrInsertComputed(context.getHandler(), () => new Map())
      .getOrInsertComputed(context.getType(), () => this.plan(context));
  }

  private plan(context: ExecutionContext): RouteLimits {
    const chain = this.chainOf(context);
    const route = routeName(context, this.modules);
    const limits = new Map<Policy, RouteLimit>();
    for (const { policy, skipped } of chain) {
      if (!policy || skipped || limits.has(policy)) continue;
      const earlier = [...limits.keys()];
      const twins = earlier.filter(
        (other) => other.bucket === undefined && countsAlike(other, policy),
      ).length;
      const namesakes = earlier.filter((other) => nameOf(other) === nameOf(policy)).length;
      limits.set(policy, this.limit(policy, numbered(route, twins), numbered(nameOf(policy), namesakes)));
    }

    const groups = new Map<Policy, RouteLimit[][]>();
    let following: RouteLimit[] = [];
    for (const { policy, skipped } of chain.toReversed()) {
      if (!policy) following = [];
      else if (!skipped) following = [...new Set([limits.get(policy)!, ...following])];
      if (policy) groups.set(policy, [following, ...(groups.get(policy) ?? [])]);
    }
    const guards = chain.filter(({ policy }) => policy).length;
    return new RouteLimits(this.counts, transportOf(context), groups, guards > 1);
  }

  /** The handler's guards, in the order that Nest runs them. */
  private chainOf(context: ExecutionContext): Link[] {
    const [owner, handler] = [context.getClass(), context.getHandler()];
    const links = (guards: object[], exempting: object[]): Link[] =>
      guards.map((guard) => {
        const policy = policies.get(guard);
        return { policy, skipped: !!policy && exempting.some((target) => skips(target, nameOf(policy))) };
      });
    const guardsOn = (target: object): object[] =>
      (Reflect.getMetadata(GUARDS_METADATA, target) ?? []) as object[];
    return [
      ...links([...this.config.getGlobalGuards(), ...this.config.getGlobalRequestGuards()], [owner, handler]),
      ...links(guardsOn(owner), [handler]),
      ...links(guardsOn(handler), []),
    ];
  }

  /** A guard that another guard extends or calls stands alone. */
  private unlisted(policy: Policy, context: ExecutionContext): RouteLimit[] {
    const name = nameOf(policy);
    if (skips(context.getClass(), name) || skips(context.getHandler(), name)) return [];
    const terms = [name, policy.limit, policy.by].map((term) =>
      typeof term === 'function' ? term.name : term,
    );
    return [this.limit(policy, [routeName(context, this.modules), ...terms].join('.'), name)];
  }

  private limit(policy: Policy, defaultBucket: string, name: string): RouteLimit {
    return {
      policy,
      bucket: this.buckets.create(policy.bucket ?? defaultBucket, policy),
      name: quotedName(name),
    };
  }
}

function countsAlike(a: Policy, b: Policy): boolean {
  return a.algorithm === b.algorithm && toMillis(a.window) === toMillis(b.window);
}

function numbered(name: string, earlier: number): string {
  return earlier === 0 ? name : `${name}-${earlier + 1}`;
}
