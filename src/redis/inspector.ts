import { Redis, type RedisOptions } from 'ioredis';
import { scrubbed } from '../core/credentials.js';
import { isCluster, type Client } from './clients.js';
import type { Deadlines } from '../core/deadlines.js';
import type { Argument } from './script.js';

type Address = [host: string | null, port: number];
type SlotRange = [first: number, last: number, master: Address];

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

/** Where a visit starts: any server, or with `sentinel` a Sentinel, while the URL's credentials are the master's. */
export interface Destination {
  readonly url: string;
  readonly sentinel?: { readonly name: string; readonly password?: string };
}

/** A master to visit. One that cannot be opened does not keep the visit from the others. */
export interface Stop {
  readonly address: string;
  open(): Promise<Inspector>;
}

/** Connections that last for one run of the doctor. Unlike an app's, they fail at once and say why. */
export class Visit {
  private readonly clients: Redis[] = [];

  constructor(private readonly deadlines: Deadlines) {}

  async masters({ url, sentinel }: Destination): Promise<Stop[]> {
    const given = new Redis(url, {
      lazyConnect: true,
      protocol: 2,
      enableReadyCheck: false,
      disableClientInfo: true,
      disconnectTimeout: 0,
      retryStrategy: null,
    });
    const others = (addresses: Address[]): Stop[] =>
      addresses.map(([host, port]) => {
        // A node that does not know its own address leaves it out.
        const options = { host: host || given.options.host!, port };
        return { address: `${options.host}:${port}`, open: () => this.open(given, options) };
      });

    if (sentinel) {
      const guide = await this.open(given, { username: '', password: sentinel.password ?? '', db: 0 });
      const master = await guide.ask<[string, string] | null>(
        'sentinel',
        'get-master-addr-by-name',
        sentinel.name,
      );
      if (master instanceof Error) throw master;
      if (!master) throw new Error(`the Sentinel knows no master named ${sentinel.name}`);
      return others([[master[0], Number(master[1])]]);
    }
    const first = await this.open(given, {});
    const mode = (await first.greeting()).get('mode');
    if (mode === 'sentinel') throw new Error('this is a Sentinel; name its master with --sentinel');
    if (mode !== 'cluster') return [{ address: first.address, open: () => Promise.resolve(first) }];

    const ranges = await first.ask<SlotRange[]>('cluster', 'slots');
    if (ranges instanceof Error) throw ranges;
    if (ranges.length === 0) throw new Error('the Cluster has no slots assigned');
    return others([
      ...new Map(ranges.map(([, , master]) => [`${master[0] ?? ''}:${master[1]}`, master])).values(),
    ]);
  }

  close(): void {
    for (const client of this.clients) client.disconnect();
  }

  private async open(like: Redis, options: RedisOptions): Promise<Inspector> {
    const client = like.duplicate(options);
    this.clients.push(client);
    // `connect` only says that the connection closed; the error event says why.
    const failed = new Promise<never>((_, reject) => client.on('error', (error) => reject(scrubbed(error))));
    await this.deadlines.limit(Promise.race([failed, client.connect()]));
    const inspector = new Inspector(client, this.deadlines);
    // ioredis 5 is ready before AUTH is answered.
    const pong = await Promise.race([failed, inspector.ask('ping')]);
    if (pong instanceof Error && /^(NOAUTH|DENIED)/.test(pong.message)) throw pong;
    return inspector;
  }
}
