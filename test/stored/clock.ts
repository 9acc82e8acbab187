import { createHash } from 'node:crypto';
import * as cache from '../../src/cache/lua/generated.js';
import * as counter from '../../src/counter/lua/generated.js';
import * as inventory from '../../src/inventory/lua/generated.js';
import * as lock from '../../src/lock/lua/generated.js';
import * as ratelimit from '../../src/ratelimit/lua/generated.js';
import * as serial from '../../src/serial/lua/generated.js';

const SCRIPTS = [cache, counter, inventory, lock, ratelimit, serial].flatMap((all) => Object.values(all));

// In the future, because Redis expires keys by its real clock.
export const WRITTEN_AT = '2100-01-02T12:00:00Z';
/** For what expires in seconds, such as a waiter's place. Earlier, so that a slow test still finds it. */
export const READ_AT_ONCE = '2100-01-02T11:59:00Z';
export const READ_AT = '2100-01-02T12:05:00Z';

/** Makes this process's scripts see Redis's clock run on from `start`, until the returned function is called. */
export function shiftRedisClock(start: string) {
  const seconds = Math.round((Date.parse(start) - Date.now()) / 1000);
  const shifted = `(function(time) return { time[1] + ${seconds}, time[2] } end)(redis.call('TIME'))`;
  const originals = SCRIPTS.map((script) => ({ ...script }));
  for (const script of SCRIPTS) {
    const source = script.source.replaceAll("redis.call('TIME')", shifted);
    Object.assign(script, { source, sha: createHash('sha1').update(source).digest('hex') });
  }
  return () => SCRIPTS.forEach((script, index) => Object.assign(script, originals[index]));
}
