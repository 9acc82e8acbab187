import type { Connection } from './connection.js';
import { PackedCommand } from './packed-command.js';
import type { Route } from './route.js';
import type { Command, Request } from './script.js';
import { Turns } from './turns.js';

// Keeps a huge burst from using up its own deadline in Redis's queue.
const MAX_IN_FLIGHT = 32;

/**
 * Reads strings with a plain MGET, since passing them through Lua costs Redis several times as much. Each entry is
 * one key. The script gets only the keys before those, and replies with a stamp. An entry's reply is its value if
 * that starts with the stamp, and null otherwise, also when the two may have come from different servers.
 */
export class StampedRoute {
  private readonly turns: Turns;

  constructor(
    private readonly route: Route,
    private readonly connection: Connection,
    timeoutMs: number,
  ) {
    this.turns = new Turns(MAX_IN_FLIGHT, timeoutMs);
  }

  async send(command: Command, { keys, args }: Request, entries: number): Promise<unknown[]> {
    const turn = this.turns.take();
    if (turn) await turn;
    try {
      const { connection, route } = this;
      const { session } = connection;
      const mget = new PackedCommand('mget', [], [keys.splice(-entries)]);
      const master = route.outage ? undefined : connection.readyMaster(keys[0]!);
      if (master) {
        // Both leave in one write. MGET needs no deadline, since it is answered before the script is.
        master.stream.cork();
        connection.send(mget, master).catch(() => undefined);
      }
      const stamped = route.send(command, { keys, args }, 1);
      master?.stream.uncork();
      const [stamp] = await stamped;
      if (typeof stamp !== 'string' || connection.session !== session) return [];
      const values = (mget.takeReply() ?? []) as (string | null)[];
      return values.map((value) => (value?.slice(0, stamp.length) === stamp ? value : null));
    } finally {
      this.turns.pass();
    }
  }
}
