import keySlot from 'cluster-key-slot';

const LAYOUT = 'v1';

// Part of the stored format. Each tag's slot is near the middle of one sixteenth of a Cluster's slots.
const TAGS = '18 5x dj 3r d2 pv uh iy ly h9 uv q6 9s 5f dt ha'.split(' ');

/** Keys of one lane share a Cluster slot, so one script may touch them all. */
export const LANES = TAGS.length;

export function laneOf(id: string): number {
  return keySlot(id) % LANES;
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
