import { Command } from 'ioredis';
import type { Argument } from './script.js';

/**
 * EVALSHA or EVAL, written out in one pass. ioredis copies, converts and measures each argument in turn,
 * which costs more than all the rest of a batched call.
 */
export class ScriptCommand extends Command {
  /** `parts` are the arguments after the script: the number of keys, the keys and the rest. */
  constructor(
    name: 'evalsha' | 'eval',
    private readonly script: string,
    anchor: string,
    private readonly parts: readonly (readonly Argument[])[],
    binary: boolean,
  ) {
    // ioredis needs only a key, to choose a Cluster's node.
    super(name, [script, '1', anchor], { replyEncoding: binary ? null : 'utf8' });
  }

  override toWritable(socket: object): string | Buffer {
    let count = 2;
    let text = `$${this.name.length}\r\n${this.name}\r\n$${this.script.length}\r\n${this.script}\r\n`;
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
    return new Command(this.name, [this.script, ...this.parts] as Argument[]).toWritable(socket);
  }
}
