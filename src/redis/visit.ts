import { Redis, type RedisOptions } from 'ioredis';
import { scrubbed } from '../core/credentials.js';
import type { Deadlines } from '../core/deadlines.js';
import { Inspector } from './inspector.js';

type Address = [host: string | null, port: number];
type SlotRange = [first: number, last: number, master: Address];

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
