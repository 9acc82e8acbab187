/** What a row's calls depend on. `keys` are names that the app chooses; `ids` are many of them, taken in turn. */
export type Use = 'redis' | 'sql' | 'keys' | 'ids';

/** Each setting of `--on`, and what a row must use to be touched by it. */
export const SETTINGS = {
  cluster: 'redis',
  mariadb: 'sql',
  delay: 'redis',
  'long-keys': 'keys',
  'unicode-keys': 'keys',
  skewed: 'ids',
} as const satisfies Record<string, Use>;

export type Setting = keyof typeof SETTINGS;

/** Where a row runs. It reaches the row's processes as JSON in `BENCH_VENUE`. */
export interface Venue {
  readonly setting?: Setting;
  /** What contenders connect to: the server, a node of the Cluster, or the proxy that adds delay. */
  readonly redisUrl: string;
  /** The Redis servers themselves. */
  readonly nodes: string[];
  readonly databaseUrl: string;
}
