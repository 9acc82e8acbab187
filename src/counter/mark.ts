/** Names a generation: the amounts that one shard gathers between two flushes. See `lua/lib/generation.lua`. */
export interface Label {
  /** Generations of one stream reach the store in order. A new stream starts whenever Redis may have forgotten. */
  readonly stream: string;
  readonly sequence: number;
  /** Redis's clock at the first increment. */
  readonly startedAt: number;
}

export function parseLabel(text: string): Label {
  const [stream, sequence, startedAt] = text.split(':');
  return { stream: stream!, sequence: Number(sequence), startedAt: Number(startedAt) };
}

export const MAX_STREAMS = 20;

/**
 * What the store has taken from one shard: the last generation of each recent stream, and a floor in time that
 * stands for all the older streams. It is stored as `1 <floor> <label> <label>…`, where 1 is the format.
 */
export class Mark {
  private readonly floor: number;
  private readonly latest: Label[];

  constructor(text = '1 0') {
    const [, floor, ...labels] = text.split(' ');
    this.floor = Number(floor);
    this.latest = labels.map(parseLabel);
  }

  /** Only a `new` generation may be counted. One that is `too-old` may be of a stream that was pruned. */
  judge({ stream, sequence, startedAt }: Label): 'new' | 'taken' | 'too-old' {
    const last = this.find(stream);
    if (last) return sequence > last.sequence ? 'new' : 'taken';
    return startedAt > this.floor ? 'new' : 'too-old';
  }

  /** The text of the mark once a new generation is taken. */
  advance(label: Label): string {
    const last = this.find(label.stream);
    // Redis's clock may step back, and the floor must rise above every generation of a pruned stream.
    const startedAt = Math.max(label.startedAt, last?.startedAt ?? 0);
    const others = this.latest.filter((other) => other !== last).sort((a, b) => b.startedAt - a.startedAt);
    const floor = Math.max(this.floor, others[MAX_STREAMS - 1]?.startedAt ?? 0);
    const kept = [{ ...label, startedAt }, ...others.slice(0, MAX_STREAMS - 1)];
    return [1, floor, ...kept.map((one) => `${one.stream}:${one.sequence}:${one.startedAt}`)].join(' ');
  }

  private find(stream: string): Label | undefined {
    return this.latest.find((label) => label.stream === stream);
  }
}
