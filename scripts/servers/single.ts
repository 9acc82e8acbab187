import { redisProgram, RedisServer } from './redis.js';
import { clientOptions, type Security } from './security.js';
import type { Topology } from './topology.js';

/** One server, in the shape of the other topologies. */
export async function startSingle(program = redisProgram(), security: Security = {}): Promise<Topology> {
  const server = await RedisServer.start([], program, security);
  return {
    address: { options: { host: '127.0.0.1', port: server.port, ...clientOptions(security) } },
    servers: [server],
    masters: () => Promise.resolve([server]),
    settle: () => Promise.resolve(),
    stop: () => server.stop(),
  };
}
