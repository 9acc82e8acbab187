import { Command } from 'ioredis';
import type { Argument } from './script.js';

/**
 * A command that is written out in one pass. ioredis copies, converts and measures each argument in turn,
 * which costs more than all the rest of a batched call.
 */
export class PackedCommand extends Command {
  /** `parts` are the arguments. ioredis sees only `shown`, which needs a key for it to choose a Cluster's node. */
  constructor(
    name: string,
    shown: string[],
    private readonly parts: readonly (readonly Argument[])[],
    binary = false,
  ) {
    super(name, shown, { replyEncoding: binary ? null : 'utf8' });
  }

  override toWritable(socket: object): string | Buffer {
    let count = 1;
    let text = `$${this.name.length}\r\n${this.name}\r\n`;
    for (const part of this.parts) {
      count += part.length;
      for (const argument of part) {
        if (typeof argument === 'object') return this.inGeneral(socket);
        const value = typeof argument === 'string' ? argument : String(argument);
        text += `$${value.length}\r\n${value}\r\n`;
      }
    }
    // The lengths above are right only for ASCII.
    return Buffer.byteLength(text) === text.length ? `*${count}\r\n${text}` : this.inGeneral(socket);
  }

  private inGeneral(socket: object): string | Buffer {
    return new Command(this.name, this.parts.flat()).toWritable(socket);
  }
}
