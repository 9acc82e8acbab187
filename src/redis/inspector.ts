import type { Redis } from 'ioredis';
import type { Deadlines } from '../core/deadlines.js';
import { isCluster, type Client } from './clients.js';
import type { Argument } from './script.js';

/** Sends plain commands to one server, for checks. Features use scripts instead. */
export class Inspector {
  readonly address: string;
  readonly database: number;

  constructor(
    private readonly client: Redis,
    private readonly deadlines: Deadlines,
  ) {
    const { sentinels, name, path, host, port, db } = client.options;
    this.address = sentinels ? `the master of ${name!}` : (path ?? `${host!}:${port!}`);
    this.database = db ?? 0;
  }

  /** Resolves to the reply, or to the error that the server answers with. Rejects if it does not answer. */
  async ask<Reply>(command: string, ...args: Argument[]): Promise<Reply | Error> {
    try {
      return (await this.deadlines.limit(this.client.call(command, args))) as Reply;
    } catch (error) {
      if ((error as Error).name === 'ReplyError') return error as Error;
      throw error;
    }
  }

  /** What the server says of itself in HELLO, which no ACL can deny. */
  async greeting(): Promise<Map<string, string>> {
    return pairs(await this.ask<unknown[]>('hello', 2));
  }
}

/** A reply of alternating names and values. A refusal has none. */
export function pairs(reply: unknown[] | Error): Map<string, string> {
  const flat = reply instanceof Error ? [] : reply.map(String);
  return new Map(flat.flatMap((name, at) => (at % 2 === 0 ? [[name, flat[at + 1]!]] : [])));
}

/** The masters behind a connected client. */
export function mastersOf(client: Client, deadlines: Deadlines): Inspector[] {
  return (isCluster(client) ? client.nodes('master') : [client]).map(
    (node) => new Inspector(node, deadlines),
  );
}
