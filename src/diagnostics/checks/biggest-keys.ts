import { inspect } from 'node:util';
import type { Inspector } from '../../redis/inspector.js';
import type { Finding } from './finding.js';
import { globOf } from './glob.js';

const PAGE = 500;
const MAX_PAGES = 200;
const MAX_MS = 5000;
const SHOWN = 5;
// From about here, moving a key to another node or sending it to a client holds up other calls.
const BIG_BYTES = 10 * 2 ** 20;

const FIXES = new Map([
  ['cache', "Cache smaller values, use narrower tags, or lower the Bloom filter's capacity."],
  ['counter', 'See that flushes reach the store, or spread the ids over several counters.'],
  ['inventory', 'Spread the items over several inventories.'],
  ['ratelimit', 'Use an algorithm other than the sliding window for very high limits.'],
]);

interface Sized {
  readonly key: string;
  readonly bytes: number;
}

/** Looks at about 100,000 keys at most, a page at a time. Without a prefix it goes by the shape of our keys. */
export async function checkBiggestKeys(server: Inspector, prefix?: string): Promise<Finding> {
  const pattern = `${prefix === undefined ? '*:' : globOf(prefix).slice(0, -1)}v1:{??}:*`;
  const until = performance.now() + MAX_MS;
  let biggest: Sized[] = [];
  let cursor = '0';
  let pages = 0;
  do {
    const page = await server.ask<[string, string[]]>('scan', cursor, 'match', pattern, 'count', PAGE);
    if (page instanceof Error) return unmeasured(page);
    cursor = page[0];
    // SCAN may give a key twice.
    const keys = page[1].filter((key) => !biggest.some((known) => known.key === key));
    const sizes = await Promise.all(keys.map((key) => server.ask<number | null>('memory', 'usage', key)));
    const sized = keys.flatMap((key, at) =>
      typeof sizes[at] === 'number' ? [{ key, bytes: sizes[at] }] : [],
    );
    // Other refusals concern one key, such as another user's or one that has moved.
    const refused = sizes.find((size) => size instanceof Error && /memory/i.test(size.message));
    if (refused instanceof Error) return unmeasured(refused);
    biggest = [...biggest, ...sized].sort((a, b) => b.bytes - a.bytes).slice(0, SHOWN);
  } while (cursor !== '0' && ++pages < MAX_PAGES && performance.now() < until);
  return judge(biggest, cursor === '0' ? '' : ` among the first ${pages * PAGE} or so`);
}

function judge(biggest: Sized[], scope: string): Finding {
  const [first] = biggest;
  if (!first) return { check: 'keys', level: 'ok', message: `The toolkit has no keys here${scope}.` };
  const list = biggest.map(
    ({ key, bytes }) =>
      `\n${inspect(key, { maxStringLength: 300, breakLength: Infinity })}: ${bytes.toLocaleString('en')} bytes`,
  );
  const message = `The toolkit's biggest keys${scope}:${list.join('')}`;
  if (first.bytes < BIG_BYTES) return { check: 'keys', level: 'ok', message };
  const feature = /\}:(\w+)/.exec(first.key)?.[1] ?? '';
  const fix = FIXES.get(feature) ?? 'See whether another program writes under this prefix.';
  return { check: 'keys', level: 'warning', message, fix };
}

function unmeasured({ message }: Error): Finding {
  return {
    check: 'keys',
    level: 'unknown',
    message: `Keys could not be measured: ${message}`,
    fix: 'Run the doctor as a user with +scan +memory|usage. An app needs neither.',
  };
}
