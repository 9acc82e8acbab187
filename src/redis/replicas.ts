import type { Redis } from 'ioredis';
import type { Deadlines } from '../core/deadlines.js';
import { messageOf, RedisUnavailableError } from '../core/errors.js';
import { Grouper } from '../core/grouper.js';
import type { Connection } from './connection.js';

const MARKER_TTL_MS = 60_000;

/**
 * Waits until one master's writes have reached so many replicas. WAIT blocks its connection, so it has one
 * of its own, and all who ask during one round share the next.
 */
export class ReplicaWait {
  private client?: Redis;
  private readonly rounds = new Grouper<null, number>(Infinity, async (callers) => {
    const reached = await this.round();
    return callers.map(() => reached);
  });

  constructor(
    private readonly connection: Connection,
    private readonly deadlines: Deadlines,
    private readonly marker: string,
    private readonly replicas: number,
  ) {}

  /** Resolves to the number of replicas that have every write that was answered before the call. */
  wait(): Promise<number> {
    return this.rounds.run(null);
  }

  close(): void {
    this.client?.disconnect();
    this.client = undefined;
  }

  private async round(): Promise<number> {
    let late = false;
    const deadline = this.deadlines.start(() => {
      late = true;
      this.close();
    });
    try {
      return await this.ask().catch((error: unknown) => {
        if (late) throw error;
        // The connection may date from before a restart or a failover.
        this.close();
        return this.ask();
      });
    } catch (error) {
      this.close();
      throw new RedisUnavailableError(`its replicas could not be counted (${messageOf(error)})`, error);
    } finally {
      this.deadlines.cancel(deadline);
    }
  }

  private async ask(): Promise<number> {
    if (this.connection.closed) throw new Error('the app has shut down');
    const client = (this.client ??= this.connection.side(this.marker));
    if (client.status === 'wait') await client.connect();
    // WAIT covers the writes up to its own connection's last one, so it needs one.
    const [, reached] = await Promise.all([
      client.set(this.marker, '', 'PX', MARKER_TTL_MS),
      client.wait(this.replicas, Math.ceil(this.deadlines.timeoutMs / 2)),
    ]);
    return reached;
  }
}
