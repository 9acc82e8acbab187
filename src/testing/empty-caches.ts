import { requireLoader, settingsOf, type Settings } from '../cache/cache.options.js';
import type { HashCache, RedisCaches } from '../cache/index.js';
import { idText, type Id } from '../core/id.js';
import { quote } from '../core/quote.js';

type Row = Record<string, unknown>;

const done = (): Promise<void> => Promise.resolve();

const WRITES = {
  invalidate: done,
  invalidateMany: done,
  invalidateTag: done,
  added: done,
  clear: done,
  patch: done,
};

async function loadOne({ load, loadMany, idOf }: Settings, id: Id): Promise<unknown> {
  if (load) return load(id);
  const found = (await loadMany!([id])) as Map<Id, unknown> | unknown[];
  // With `entity` there is no `idOf`, but only one id was asked for.
  const entries = Array.isArray(found) ? found.map((row) => [idOf?.(row) ?? id, row] as const) : [...found];
  return entries.find(([key]) => idText(key) === idText(id))?.[1];
}

function emptyCache(name: string, options: unknown): HashCache<Row> {
  const settings = settingsOf(name, `cache ${quote(name)}`, 'string', options);
  requireLoader(settings);
  const get = async (id: Id): Promise<Row | null> => ((await loadOne(settings, id)) ?? null) as Row | null;
  return {
    ...WRITES,
    get,
    getMany: (ids) => Promise.all(Array.from(ids, get)),
    async getFields(id, fields) {
      const row = await get(id);
      if (row === null) return null;
      const present = fields.filter((field) => Object.hasOwn(row, field));
      return Object.fromEntries(present.map((field) => [field, row[field]])) as never;
    },
  };
}

/** Caches that keep nothing, so that every read is a load. */
export function emptyCaches(): Record<keyof RedisCaches, unknown> {
  return {
    define: emptyCache,
    defineHash: emptyCache,
    defineForMethod: () => ({ get: (_id: unknown, load: () => unknown) => load() }),
    writesTo: () => WRITES,
  };
}
