import { Command as RedisCommand } from 'ioredis';
import type { Connection } from './connection.js';
import type { Route } from './route.js';
import type { Command, Request } from './script.js';

// Keeps a huge burst from using up its own deadline in Redis's queue.
const MAX_IN_FLIGHT = 32;

/** MGET, written out in one pass. */
class Mget extends RedisCommand {
  constructor(private readonly wanted: string[]) {
    super('mget', [], { replyEncoding: 'utf8' });
  }

  override toWritable(socket: object): string | Buffer {
    let text = `*${this.wanted.length + 1}\r\n$4\r\nmget\r\n`;
    for (const key of this.wanted) text += `$${key.length}\r\n${key}\r\n`;
    // The lengths above are right only for ASCII.
    const isAscii = Buffer.byteLength(text) === text.length;
    return isAscii ? text : new RedisCommand('mget', this.wanted).toWritable(socket);
  }
}

/**
 * Reads strings with a plain MGET, since passing them through Lua costs Redis several times as much. Each entry is
 * one key. The script gets only the keys before those, and replies with a stamp. An entry's reply is its value if
 * that starts with the stamp, and null otherwise, also when the two may have come from different servers.
 */
export class StampedRoute {
  private inFlight = 0;
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly route: Route,
    private readonly connection: Connection,
  ) {}

  async send(command: Command, { keys, args }: Request, entries: number): Promise<unknown[]> {
    if (this.inFlight < MAX_IN_FLIGHT) this.inFlight++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      const { connection, route } = this;
      const { session } = connection;
      const mget = new Mget(keys.splice(-entries));
      let values: (string | null)[] = [];
      const master = route.outage ? undefined : connection.readyMaster(keys[0]!);
      if (master) {
        // Both leave in one write. MGET needs no deadline, since it is answered before the script is.
        master.stream.cork();
        connection.send(mget, master).then(
          (reply) => (values = reply as typeof values),
          () => undefined,
        );
      }
      const stamped = route.send(command, { keys, args }, 1);
      master?.stream.uncork();
      const [stamp] = await stamped;
      if (typeof stamp !== 'string' || connection.session !== session) return [];
      return values.map((value) => (value?.slice(0, stamp.length) === stamp ? value : null));
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.inFlight--;
    }
  }
}
