import keySlot from 'cluster-key-slot';
import { Redis, type Cluster, type RedisOptions } from 'ioredis';

/** A `redis://` or `rediss://` URL, or an ioredis client whose settings are copied. */
export type RedisSource = string | Redis | Cluster;

export type Client = Redis | Cluster;

/** Settings that put resending, queueing and reply shapes under our control, whatever the user chose. */
function nodeOptions(timeoutMs: number): RedisOptions {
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
    socketTimeout: Math.max(3 * timeoutMs, 3000),
    disconnectTimeout: 0,
    // A demoted master says READONLY; its name may point to the new one by now.
    reconnectOnError: ({ message }) => message.startsWith('READONLY'),
  };
}

const reconnectDelay = (attempt: number): number => Math.min(attempt * 20, 250);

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

/** The `keyPrefix` of the user's client. We apply it ourselves, because ioredis skips channels. */
export function keyPrefixOf(source: RedisSource): string {
  return typeof source === 'string' ? '' : (source.options.keyPrefix ?? '');
}

/** A client of our own, not yet connected. The user's client is only read. */
export function createClient(source: RedisSource, timeoutMs: number): Client {
  const original = typeof source === 'string' ? new Redis(source, { lazyConnect: true }) : source;
  if (isCluster(original)) {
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
      redisOptions: { ...original.options.redisOptions, ...nodeOptions(timeoutMs) },
    });
    return cluster.on('+node', endTimeoutOnClose);
  }
  const client = original.duplicate({
    ...nodeOptions(timeoutMs),
    enableOfflineQueue: false,
    retryStrategy: reconnectDelay,
    sentinelRetryStrategy: reconnectDelay,
    role: 'master',
    failoverDetector: true,
  });
  return endTimeoutOnClose(client);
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
