import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { scrubbed } from '../core/credentials.js';
import { createClient, createSideClient, isCluster, type Client, type RedisSource } from './clients.js';
import type { Deadlines } from './deadlines.js';
import { mastersOf, type Inspector } from './inspector.js';
import type { Argument } from './script.js';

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

  constructor(source: RedisSource, timeoutMs: number) {
    this.client = createClient(source, timeoutMs);
    let sessions = 0;
    const renew = (): void => {
      this.session = `${this.clientId}.${++sessions}`;
      this.lastError = undefined;
    };
    const remember = (error: Error): void => {
      this.lastError = scrubbed(error);
    };
    for (const event of ['ready', '+node', '-node']) this.client.on(event, renew);
    for (const event of ['error', 'node error']) this.client.on(event, remember);
  }

  get isCluster(): boolean {
    return this.client.isCluster;
  }

  get database(): number {
    return isCluster(this.client) ? 0 : (this.client.options.db ?? 0);
  }

  /** Whether a command would be written now. If not, the connection is being opened. */
  ensureReady(): boolean {
    if (this.client.status === 'ready') return true;
    // A failed attempt reaches `lastError` through the error event.
    if (this.client.status === 'wait' && !this.closed) this.client.connect().catch(() => undefined);
    return false;
  }

  call(command: string, args: Argument[], binary: boolean): Promise<unknown> {
    return binary ? this.client.callBuffer(command, args) : this.client.call(command, args);
  }

  /** After a failure, a Cluster's slots may have a new master. */
  rediscover(): void {
    if (isCluster(this.client) && this.client.status === 'ready') this.client.refreshSlotsCache();
  }

  /** A connection for commands that block or subscribe. The caller connects and closes it. */
  side(key: string): Redis {
    return createSideClient(this.client, key).on('error', () => undefined);
  }

  /** The present masters, or none while the connection is down. */
  masters(deadlines: Deadlines): Inspector[] {
    return this.ensureReady() ? mastersOf(this.client, deadlines) : [];
  }

  close(): void {
    this.closed = true;
    this.client.disconnect();
  }
}
