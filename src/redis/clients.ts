import keySlot from 'cluster-key-slot';
import { Redis, type Cluster, type RedisOptions } from 'ioredis';

/** A `redis://` or `rediss://` URL, a Unix socket's path, or an ioredis client whose settings are copied. */
export type RedisSource = string | Redis | Cluster;

export type Client = Redis | Cluster;

const CONNECT_TIMEOUT_MS = 10_000;
const LONGEST_PAUSE_MS = 250;

/** Completes "… must be", for a URL that `isRedisUrl` refuses. */
export const URL_FORM =
  'a redis:// or rediss:// URL such as redis://host:6379/0, with / ? # % in a password percent-encoded';

/** A bare `/`, `?` or `#` in a password would end the host early, and a path that is no number would mean database 0. */
export function isRedisUrl(text: string): boolean {
  try {
    const { username, password } = new URL(text);
    decodeURIComponent(`${username}:${password}`);
  } catch {
    return false;
  }
  return /^rediss?:\/\/[^/?#]+(\/\d*\/?)?([?#][^@]*)?$/.test(text.trimEnd());
}

/** Settings that put resending, queueing and reply shapes under our control, whatever the user chose. */
function nodeOptions(timeoutMs: number, theirs: RedisOptions = {}): RedisOptions {
  const silenceMs = Math.max(3 * timeoutMs, 3000);
  return {
    lazyConnect: true,
    keyPrefix: '',
    stringNumbers: false,
    protocol: 2,
    replyMapping: 'legacy',
    readOnly: false,
    enableAutoPipelining: false,
    enableReadyCheck: true,
    autoResendUnfulfilledCommands: false,
    // Rejects the commands in flight as soon as their connection closes.
    maxRetriesPerRequest: 0,
    commandTimeout: undefined,
    // Replaces a connection that has gone silent without closing.
    socketTimeout: silenceMs,
    // Without it, one frozen Sentinel is waited for, and the others are never asked.
    sentinelCommandTimeout: Number(theirs.sentinelCommandTimeout) || silenceMs,
    // A URL's query gives it as text, on which Node throws.
    connectTimeout: Number(theirs.connectTimeout) || CONNECT_TIMEOUT_MS,
    maxLoadingRetryTime: LONGEST_PAUSE_MS,
    disconnectTimeout: 0,
    // A demoted master says READONLY; its name may point to the new one by now.
    reconnectOnError: ({ message }) => message.startsWith('READONLY'),
  };
}

const reconnectDelay = (attempt: number): number => Math.min(attempt * 20, LONGEST_PAUSE_MS);

/** ioredis 5 lets a closed socket's time-out run on, to destroy the next socket or keep the process alive. */
function endTimeoutOnClose(client: Redis): Redis {
  const internals = client as unknown as { socketTimeoutTimer?: NodeJS.Timeout };
  return client.on('close', () => {
    clearTimeout(internals.socketTimeoutTimer);
    internals.socketTimeoutTimer = undefined;
  });
}

export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** A client that only carries settings, for `createClient` to copy. It never connects. */
export function clientWith(options: RedisOptions): Redis {
  return new Redis({ ...options, lazyConnect: true });
}

function clientOf(source: RedisSource): Client {
  return typeof source === 'string' ? new Redis(source, { lazyConnect: true }) : source;
}

/** The `keyPrefix` of the user's client. We apply it ourselves, because ioredis skips channels. */
export function keyPrefixOf(source: RedisSource): string {
  return clientOf(source).options.keyPrefix ?? '';
}

/** A client of our own, not yet connected. The user's client is only read. */
export function createClient(source: RedisSource, timeoutMs: number): Client {
  const original = clientOf(source);
  if (isCluster(original)) {
    const { redisOptions } = original.options;
    const cluster = original.duplicate([], {
      lazyConnect: true,
      keyPrefix: '',
      scaleReads: 'master',
      // Only redirected commands wait in it. Without it they fail unsent, with the error of a lost reply.
      enableOfflineQueue: true,
      enableAutoPipelining: false,
      clusterRetryStrategy: reconnectDelay,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      retryDelayOnTryAgain: 1,
      maxRedirections: 3,
      redisOptions: { ...redisOptions, ...nodeOptions(timeoutMs, redisOptions) },
    });
    return cluster.on('+node', endTimeoutOnClose).on('+node', catchAsking);
  }
  const client = original.duplicate({
    ...nodeOptions(timeoutMs, original.options),
    enableOfflineQueue: false,
    retryStrategy: reconnectDelay,
    sentinelRetryStrategy: reconnectDelay,
    role: 'master',
    failoverDetector: true,
  });
  return endTimeoutOnClose(client);
}

/** ioredis drops the promise of its ASKING, so a node that fails while a slot moves to it would end the process. */
function catchAsking(node: Redis): void {
  const asking = node.asking.bind(node);
  node.asking = () => asking().catch(() => 'OK');
}

/** The connection that a command for `key` goes to. A Cluster may know of none. */
export function masterOf(client: Client, key: string): Redis | undefined {
  if (!isCluster(client)) return client;
  const address = client.slots[keySlot(key)]?.[0];
  return client.nodes('master').find(({ options }) => `${options.host!}:${options.port!}` === address);
}

/** One more connection to the master of `key`, not yet connected. It ends rather than reconnects. */
export function createSideClient(client: Client, key: string): Redis {
  const master = masterOf(client, key);
  if (!master) throw new Error('the Cluster has no reachable master for this slot');
  const options = { lazyConnect: true, enableOfflineQueue: false, retryStrategy: () => null };
  return endTimeoutOnClose(master.duplicate(options));
}
