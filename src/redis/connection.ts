import { randomBytes } from 'node:crypto';
import type { Command, Redis } from 'ioredis';
import { scrubbed } from '../core/credentials.js';
import type { Deadlines } from '../core/deadlines.js';
import {
  createClient,
  createSideClient,
  isCluster,
  masterOf,
  type Client,
  type RedisSource,
} from './clients.js';
import { mastersOf, type Inspector } from './inspector.js';

const REDISCOVER_PAUSE_MS = 100;

/** Our own connection to a server, a Sentinel group or a Cluster. It opens on first use. */
export class Connection {
  /** Tells this process from all others, past and present. */
  readonly clientId = randomBytes(9).toString('base64url');
  /** Changes with every reconnect. */
  session = '';
  /** Why the connection is down, when it is. */
  lastError?: unknown;
  closed = false;

  private readonly client: Client;
  private inWrongDatabase = false;
  private rediscoveredAt = -Infinity;

  constructor(source: RedisSource, timeoutMs: number) {
    this.client = createClient(source, timeoutMs);
    this.client.setMaxListeners(0);
    let sessions = 0;
    const renew = (): void => {
      if (this.inWrongDatabase) {
        this.client.disconnect(true);
        return;
      }
      this.session = `${this.clientId}.${++sessions}`;
      this.lastError = undefined;
    };
    const remember = (error: Error & { command?: { name: string } }): void => {
      // After a refused SELECT, ioredis goes on in database 0, which may be another app's.
      if (error.command?.name === 'select') this.inWrongDatabase = true;
      this.lastError = scrubbed(error);
    };
    this.client.on('connecting', () => (this.inWrongDatabase = false));
    for (const event of ['ready', '+node', '-node']) this.client.on(event, renew);
    for (const event of ['error', 'node error']) this.client.on(event, remember);
  }

  get isCluster(): boolean {
    return this.client.isCluster;
  }

  get database(): number {
    return isCluster(this.client) ? 0 : (this.client.options.db ?? 0);
  }

  /** The master of `key`, if a command for it would be written now. If not, the connection is being opened. */
  readyMaster(key: string): Redis | undefined {
    if (!this.ensureOpen(this.client)) return undefined;
    const master = masterOf(this.client, key);
    if (master && this.ensureOpen(master)) return master;
    this.rediscover();
    return undefined;
  }

  send(command: Command, { stream }: Redis): Promise<unknown> {
    // The lanes of one node leave in one write.
    if (this.client.isCluster && !stream.writableCorked) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
    return this.client.sendCommand(command) as Promise<unknown>;
  }

  /** Runs `listener` whenever a server may have been replaced by another, and at the first connect. */
  onConnect(listener: () => void): void {
    for (const event of ['ready', 'refresh']) this.client.on(event, listener);
  }

  /** After a failure, a Cluster's slots may have a new master. */
  rediscover(): void {
    const { client } = this;
    if (!isCluster(client) || client.status !== 'ready') return;
    if (performance.now() < this.rediscoveredAt + REDISCOVER_PAUSE_MS) return;
    this.rediscoveredAt = performance.now();
    client.refreshSlotsCache((error) => {
      if (!error || client.status !== 'ready' || client.nodes().some(({ status }) => status === 'ready'))
        return;
      // No known node answers. All may have new addresses, which only the start-up nodes can tell.
      client.disconnect(true);
    });
  }

  /** A connection for commands that block or subscribe. The caller connects and closes it. */
  side(key: string): Redis {
    return createSideClient(this.client, key).on('error', () => undefined);
  }

  /** The present masters, or none while the connection is down. */
  masters(deadlines: Deadlines): Inspector[] {
    return this.ensureOpen(this.client) ? mastersOf(this.client, deadlines) : [];
  }

  close(): void {
    this.closed = true;
    this.client.disconnect();
  }

  private ensureOpen(client: Client): boolean {
    if (client.status === 'ready') return !this.inWrongDatabase;
    // ioredis ends for good when a connector fails, as in version 5 when a failover is announced in mid-connect.
    const idle = client.status === 'wait' || (client.status === 'end' && client === this.client);
    // A failed attempt reaches `lastError` through the error event.
    if (idle && !this.closed) client.connect().catch(() => undefined);
    return false;
  }
}
