import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { outsideCaller } from '../core/outside-caller.js';
import type { Connection } from './connection.js';

const HEARTBEAT_MS = 1000;
const RETRY_PAUSE_MS = 100;

export interface Listener {
  onMessage(message: string): void;
  /**
   * Messages arrive only while `live`. Any sent before it turned true are lost, and a connection that goes
   * silent is noticed only at its socket time-out.
   */
  onStatus(live: boolean): void;
}

/** The one pub/sub connection. It opens with the first listener, and reopens until it is closed. */
export class Subscriber {
  private readonly listeners = new Map<string, Listener>();
  private readonly live = new Set<Listener>();
  private client?: Redis;

  constructor(
    private readonly connection: Connection,
    private readonly anchor: string,
  ) {}

  /** A channel has one listener, for the life of the app. */
  listen(channel: string, listener: Listener): void {
    this.listeners.set(channel, listener);
    if (this.listeners.size === 1) void outsideCaller(() => this.stayConnected());
    else if (this.client?.status === 'ready') void this.subscribe(this.client, channel, listener);
  }

  close(): void {
    this.client?.disconnect();
  }

  private async stayConnected(): Promise<void> {
    while (!this.connection.closed) {
      // The main connection reports outages, so a failure here only means another try.
      if (this.connection.readyMaster(this.anchor)) await this.serve().catch(() => undefined);
      for (const listener of this.live) listener.onStatus(false);
      this.live.clear();
      await sleep(RETRY_PAUSE_MS, undefined, { ref: false });
    }
  }

  /** Resolves when the connection has ended. */
  private async serve(): Promise<void> {
    const client = (this.client = this.connection.side(this.anchor));
    const ended = new Promise((resolve) => client.once('end', resolve));
    client.on('message', (channel: string, message: string) =>
      this.listeners.get(channel)?.onMessage(message),
    );
    await client.connect();
    for (const [channel, listener] of this.listeners) void this.subscribe(client, channel, listener);
    const heartbeat = setInterval(() => void client.ping().catch(() => client.disconnect()), HEARTBEAT_MS);
    await ended;
    clearInterval(heartbeat);
  }

  private async subscribe(client: Redis, channel: string, listener: Listener): Promise<void> {
    try {
      await client.subscribe(channel);
    } catch {
      // As when an ACL denies the channel. The listener stays not live, and works without messages.
      return;
    }
    this.live.add(listener);
    listener.onStatus(true);
  }
}
