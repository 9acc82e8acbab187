import { Command } from 'ioredis';
import type { Argument } from './script.js';

const headOf = (bytes: number): string => `\r\n$${bytes}\r\n`;
const HEADS = Array.from({ length: 1024 }, (_, bytes) => headOf(bytes));

// Measuring each argument costs more than writing it, so that is done only while commands are not ASCII.
let lastWasAscii = true;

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
  ) {
    super(name, shown, { replyEncoding: 'utf8' });
  }

  override toWritable(socket: object): string | Buffer {
    const measured = !lastWasAscii;
    const text = this.write(measured);
    if (text === undefined) return new Command(this.name, this.parts.flat()).toWritable(socket);
    lastWasAscii = Buffer.byteLength(text) === text.length;
    return measured || lastWasAscii ? text : this.write(true)!;
  }

  /** Undefined if an argument is binary. Unless `measured`, it is right only for ASCII. */
  private write(measured: boolean): string | undefined {
    let count = 1;
    let text = HEADS[this.name.length]! + this.name;
    for (const part of this.parts) {
      count += part.length;
      for (const argument of part) {
        if (typeof argument === 'object') return undefined;
        const value = typeof argument === 'string' ? argument : String(argument);
        const bytes = measured ? Buffer.byteLength(value) : value.length;
        text += (HEADS[bytes] ?? headOf(bytes)) + value;
      }
    }
    return `*${count}${text}\r\n`;
  }
}
