import { createHash } from 'node:crypto';
import { INSTALL, NOW, TAKE } from '../../src/serial/lua/generated.js';
import { onCleanup } from '../support/cleanup.js';
import { privateRedis, redisClient } from '../support/servers.js';

/** A Redis whose clock stands where the test puts it: the serial scripts read a key in place of TIME. */
export async function redisWithClock(start: string) {
  for (const script of [TAKE, INSTALL, NOW]) {
    const original = { ...script };
    const source = script.source.replace("redis.call('TIME')", "{ 0, redis.call('GET', 'micros') }");
    Object.assign(script, { source, sha: createHash('sha1').update(source).digest('hex') });
    onCleanup(() => Object.assign(script, original));
  }
  const server = await privateRedis();
  const client = redisClient(server.url);
  const setClock = (time: string | number) => client.set('micros', new Date(time).getTime() * 1000);
  await setClock(start);
  return { server, client, setClock, url: server.url };
}
