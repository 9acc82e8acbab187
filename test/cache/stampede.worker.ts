import { setTimeout as sleep } from 'node:timers/promises';
import { RedisCaches } from 'nestjs-redis-toolkit';
import { report, serveCommands } from '../support/serve-commands.js';

void serveCommands((app) => {
  const loadMs = {};
  const load = async (id) => (await report(id), await sleep(loadMs[id]), { id, by: process.pid });
  const cache = app.get(RedisCaches).define('thing', { load, ttl: '10m', loadTimeout: '1m' });
  return {
    read(id, count, millis) {
      loadMs[id] = millis;
      return Promise.all(Array.from({ length: count }, () => cache.get(id)));
    },
  };
});
