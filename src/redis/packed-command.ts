import { Command } from 'ioredis';
import type { Argument } from './script.js';

type Parts = readonly (readonly Argument[])[];

const headOf = (bytes: number): string => `\r\n$${bytes}\r\n`;
const HEADS = Array.from({ length: 1024 }, (_, bytes) => headOf(bytes));

// Measuring each argument costs more than writing it, so that is done only while commands are not ASCII.
let lastWasAscii = true;

/**
 * A command that is written out in one pass. ioredis copies, converts and measures each argument in turn,
 * which costs more than all the rest of a batched call.
 *
 * It keeps neither its arguments nor, once taken, its reply. Until ioredis's code is optimized, its commands outlive
 * young collections. V8 would then put all later arguments and replies among the old objects, for good.
 */
export class PackedCommand extends Command {
  private readonly packed: string | Buffer;
  private reply?: unknown;

  /** `parts` are the arguments. ioredis sees only `shown`, which needs a key for it to choose a Cluster's node. */
  constructor(name: string, shown: string[], parts: Parts) {
    super(name, shown, { replyEncoding: 'utf8' });
    this.packed = pack(name, parts);
  }

  override toWritable(): string | Buffer {
    return this.packed;
  }

  override transformReply(reply: Buffer | Buffer[]): string {
    this.reply = super.transformReply(reply);
    return 'OK';
  }

  takeReply(): unknown {
    const { reply } = this;
    this.reply = undefined;
    return reply;
  }
}

function pack(name: string, parts: Parts): string | Buffer {
  const measured = !lastWasAscii;
  const text = write(name, parts, measured);
  if (text === undefined) return new Command(name, parts.flat()).toWritable({});
  lastWasAscii = Buffer.byteLength(text) === text.length;
  return measured || lastWasAscii ? text : write(name, parts, true)!;
}

/** Undefined if an argument is binary. Unless `measured`, it is right only for ASCII. */
function write(name: string, parts: Parts, measured: boolean): string | undefined {
  let count = 1;
  let text = HEADS[name.length]! + name;
  for (const part of parts) {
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
