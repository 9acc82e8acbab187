import { setImmediate as nextTurn } from 'node:timers/promises';
import type { OnModuleInit } from '@nestjs/common';
import { Deadlines } from '../core/deadlines.js';
import { drain } from '../core/drain.js';
import { InvalidOptionsError, isOutage, messageOf, UsageError } from '../core/errors.js';
import type { Lifecycle } from '../core/lifecycle.js';
import { quote } from '../core/quote.js';
import { Batcher } from './batcher.js';
import { keyPrefixOf, type RedisSource } from './clients.js';
import { Connection } from './connection.js';
import type { Inspector } from './inspector.js';
import { channelName, KeySpace, LANES } from './keys.js';
import { PROBE } from './lua/generated.js';
import type { Operation } from './operation.js';
import { infoDenied, outageBegan, outageEnded } from './redis.events.js';
import { ReplicaWait } from './replicas.js';
import { Route } from './route.js';
import { StampedRoute } from './stamped-route.js';
import { Subscriber, type Listener } from './subscriber.js';

interface RedisLayerOptions {
  readonly source: RedisSource;
  readonly prefix: string;
  readonly timeoutMs: number;
}

/** All that a feature needs of Redis: names for its keys, batched scripts and pub/sub. */
export class RedisLayer implements OnModuleInit {
  readonly timeoutMs: number;
  /** Starts every key and channel. It includes the client's `keyPrefix`. */
  readonly prefix: string;

  private readonly connection: Connection;
  private readonly routes: Route[];
  private readonly subscriber: Subscriber;
  private readonly deadlines: Deadlines;
  private readonly replicaWaits = new Map<string, ReplicaWait>();
  private routesDown = 0;

  constructor({ source, prefix, timeoutMs }: RedisLayerOptions, lifecycle: Lifecycle) {
    this.timeoutMs = timeoutMs;
    this.prefix = keyPrefixOf(source) + prefix;
    if (/[{}]/.test(this.prefix)) {
      throw new InvalidOptionsError(
        `RedisToolkitModule: prefix and the client's keyPrefix must not hold braces, which would move keys ` +
          `between Cluster slots; got ${quote(this.prefix)}`,
      );
    }
    const connection = (this.connection = new Connection(source, timeoutMs));
    this.deadlines = new Deadlines(timeoutMs);
    const context = { connection, deadlines: this.deadlines, onChange: this.onRouteChange };
    const anchors = this.keys('lane');
    const receipts = this.keys('receipt', connection.clientId);
    this.routes = Array.from(
      { length: connection.isCluster ? LANES : 1 },
      (_, lane) => new Route(context, anchors.key(lane), receipts.key(lane)),
    );
    this.subscriber = new Subscriber(connection, anchors.key(0));

    lifecycle.onShutdown('drain', () => this.drain());
    lifecycle.onShutdown('disconnect', () => this.close());
  }

  /** Tells this process from all others, past and present. */
  get clientId(): string {
    return this.connection.clientId;
  }

  /** Connects before the first request. An app may start while Redis is down. */
  async onModuleInit(): Promise<void> {
    // One server takes all lanes in one call, which a Cluster's node refuses.
    const keys = this.connection.isCluster ? [] : [this.keys('lane').key(1)];
    try {
      const [hasInfo] = await this.routes[0]!.send({ script: PROBE, effect: 'read' }, { keys, args: [] }, 1);
      if (!hasInfo) infoDenied({});
    } catch (error) {
      if (isOutage(error)) return;
      this.connection.close();
      const need = messageOf(error).includes('CROSSSLOT')
        ? 'This server is part of a Cluster, so the toolkit needs an ioredis Cluster as its client.'
        : 'The toolkit needs Redis 7 or Valkey, and a user that may run scripts.';
      throw new UsageError('REDIS_UNSUPPORTED', `${need} ${messageOf(error)}`, error);
    }
  }

  keys(...path: string[]): KeySpace {
    return new KeySpace(this.prefix, path);
  }

  batcher<Call, Result, Reply>(operation: Operation<Call, Result, Reply>): Batcher<Call, Result, Reply> {
    return new Batcher(this.routes, operation);
  }

  /** A batcher of {@link StampedRoute}'s reads. A Cluster has none: it may redirect two commands apart. */
  stampedReader<Call, Result>(
    operation: Operation<Call, Result, string | null | undefined>,
  ): Batcher<Call, Result, string | null | undefined> | undefined {
    if (this.connection.isCluster) return undefined;
    return new Batcher([new StampedRoute(this.routes[0]!, this.connection, this.timeoutMs)], operation);
  }

  /** The first of the lanes whose calls can share a batch with this one's: itself on a Cluster, else lane 0. */
  homeOf(lane: number): number {
    return lane % this.routes.length;
  }

  /** Every lane that `homeOf` can give. */
  get homes(): number[] {
    return [...this.routes.keys()];
  }

  /** Whether calls to `lane` fail at once. */
  isDown(lane: number): boolean {
    return this.routes[this.homeOf(lane)]!.outage !== undefined;
  }

  /** Resolves to how many replicas have the lane's writes so far, when `replicas` do or the time is up. */
  waitForReplicas(lane: number, replicas: number): Promise<number> {
    const marker = this.keys('replicated').key(this.homeOf(lane), String(replicas));
    let wait = this.replicaWaits.get(marker);
    if (!wait) {
      wait = new ReplicaWait(this.connection, this.deadlines, marker, replicas);
      this.replicaWaits.set(marker, wait);
    }
    return wait.wait();
  }

  /** A channel's full name, for a script to publish on and for `listen`. */
  channel(...path: string[]): string {
    return channelName(this.prefix, this.connection.database, path);
  }

  listen(channel: string, listener: Listener): void {
    this.subscriber.listen(channel, listener);
  }

  /** Runs `listener` whenever a server may have been replaced by another, and at the first connect. */
  onConnect(listener: () => void): void {
    this.connection.onConnect(listener);
  }

  /** For checks: the present masters, or none while the connection is down. */
  masters(): Inspector[] {
    return this.connection.masters(new Deadlines(this.timeoutMs));
  }

  private readonly onRouteChange = (cause?: unknown): void => {
    if (cause === undefined) {
      if (--this.routesDown === 0) outageEnded({});
    } else if (this.routesDown++ === 0) outageBegan({ cause });
  };

  private async drain(): Promise<void> {
    await nextTurn();
    await drain(() => this.routes.some((route) => route.turns.taken > 0), this.timeoutMs);
  }

  private async close(): Promise<void> {
    await this.drain();
    this.connection.close();
    this.subscriber.close();
    for (const wait of this.replicaWaits.values()) wait.close();
  }
}
