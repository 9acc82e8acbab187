import type { Address, Topology } from '../../scripts/servers/topology.js';
import { openProxy } from '../support/open-proxy.js';

const PROCESSES = 3;

export type Proxy = Awaited<ReturnType<typeof openProxy>>;

const endOf = ({ url }: Proxy) => ({ host: '127.0.0.1', port: Number(new URL(url).port) });

/** Puts a proxy before every server. Each process has a way of its own to a Sentinel. */
export async function openNetwork({ address: { options, cluster }, servers }: Topology, databaseUrl: string) {
  const sql = await openProxy(databaseUrl);
  const redis = await Promise.all(servers.map(({ url }) => openProxy(url)));
  const sentinels: Proxy[] = [];
  const ends = new Map(servers.map(({ port }, at) => [port, endOf(redis[at]!)]));

  const addresses: Address[] = [];
  while (addresses.length < PROCESSES) {
    const [sentinel] = options.sentinels ?? [];
    if (sentinel) sentinels.push(await openProxy(`redis://127.0.0.1:${sentinel.port}`));
    addresses.push({
      options: { ...options, ...ends.get(options.port!), sentinels: sentinel && [endOf(sentinels.at(-1)!)] },
      cluster: cluster?.map((port) => ends.get(port)!.port),
      // A Cluster and a Sentinel name the servers by their true ports.
      natMap: Object.fromEntries([...ends].map(([port, end]) => [`127.0.0.1:${port}`, end])),
    });
  }
  const close = () => [sql, ...redis, ...sentinels].forEach((proxy) => proxy.close());
  return { sql, redis, sentinels, addresses, close };
}

export type Network = Awaited<ReturnType<typeof openNetwork>>;
