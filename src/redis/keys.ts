const LAYOUT = 'v1';

// Part of the stored format. Each tag's slot is near the middle of one sixteenth of a Cluster's slots.
const TAGS = '18 5x dj 3r d2 pv uh iy ly h9 uv q6 9s 5f dt ha'.split(' ');

/** Keys of one lane share a Cluster slot, so one script may touch them all. */
export const LANES = TAGS.length;

/**
 * Part of the stored format: FNV-1a of the UTF-16 units, mixed so that ids that count up spread evenly. It runs on every
 * call, and the libraries first turn the text into bytes, which costs several times as much.
 */
export function laneOf(id: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < id.length; at++) hash = Math.imul(hash ^ id.charCodeAt(at), 0x01000193);
  return Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) >>> 28;
}

/** Names the keys of one kind: `<prefix>:v1:{<lane's tag>}:<path>:<id>`. */
export class KeySpace {
  private readonly heads: string[];

  constructor(prefix: string, path: string[]) {
    this.heads = TAGS.map((tag) => `${prefix}:${LAYOUT}:{${tag}}:${joinPath(path)}:`);
  }

  key(lane: number, id = ''): string {
    return this.heads[lane]! + id;
  }
}

/** Channels are shared by all of a server's databases, so the name carries the database's number. */
export function channelName(prefix: string, database: number, path: string[]): string {
  return `${prefix}:${LAYOUT}:db${database}:${joinPath(path)}`;
}

// Escaped, so that a colon in a handle's name cannot pass for the start of an id.
function joinPath(path: string[]): string {
  return path.map(encodeURIComponent).join(':');
}
