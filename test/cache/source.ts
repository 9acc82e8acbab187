import { RedisCaches } from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { eventually, gate, recordEvents } from '../support/wait.js';

/** Stands for a table. A load reads its row at once, and can be held before it returns. */
export function source(initial = {}) {
  const rows = new Map<string, unknown>(Object.entries(initial));
  const loads: unknown[] = [];
  const holds: { began; resumed }[] = [];
  return {
    rows,
    loads,
    async load(id) {
      loads.push(id);
      const row = rows.get(String(id));
      const hold = holds.shift();
      hold?.began.open();
      await hold?.resumed.opened;
      if (row instanceof Error) throw row;
      return row;
    },
    holdNextLoad() {
      const hold = { began: gate(), resumed: gate() };
      holds.push(hold);
      return { began: hold.began.opened, resume: hold.resumed.open };
    },
  };
}

/** One cache over one source, as any number of apps see it. They share nothing but Redis, like processes. */
export async function fleet(rows = {}, options = {}, appOptions = {}, define = 'define') {
  const prefix = newPrefix();
  const table = source(rows);
  const join = async (more = {}, moreAppOptions = {}) => {
    const app = await createApp({ prefix, ...appOptions, ...moreAppOptions });
    const caches = app.get(RedisCaches);
    const cache = caches[define]('thing', { load: table.load, ttl: '10m', ...options, ...more });
    return Object.assign(cache, { app });
  };
  return { ...table, prefix, join, cache: await join() };
}

/** Returns a function that waits for the next finished Bloom filter. */
export function filterBuilds() {
  const built = recordEvents('cache-filter-built');
  let awaited = 0;
  return async (limitMs?) => {
    await eventually(() => built.length > awaited, limitMs);
    awaited = built.length;
  };
}

export async function entryKeys(redis, prefix: string): Promise<string[]> {
  await allStored(redis, prefix);
  return redis.keys(`${prefix}:*:cache:thing:e:*`);
}

/** A read does not wait for its value to be stored. */
const allStored = (redis, prefix: string) =>
  eventually(async () => (await redis.keys(`${prefix}:*:cache:thing:l:*`)).length === 0);
