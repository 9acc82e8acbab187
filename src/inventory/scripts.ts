import type { Batcher } from '../redis/batcher.js';
import type { Operation } from '../redis/operation.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { StockItem, StockTerms } from './inventory.js';
import type { InventoryKeys } from './keys.js';
import type { Move, Posted, Posting, Refused, Schedule, Stamp, Verdict } from './ledger.js';
import { CHECK, NOW } from './lua/generated.js';

/** A batcher, whatever its script replies. */
export type Calls<Call, Result> = Pick<Batcher<Call, Result>, 'run'>;

/** A SKU as the scripts return it. Integers are text, which ioredis cannot round. */
export type Figures = [stock: string, reserved: string, sold: string, price: string, perBuyer: string | null];

/** Copies must be loaded before the posting can be judged. */
export type Stale = 'stale' | 'stale-buyer';

type Reason = Refused['reason'] | Stale;

/** What `lib/posting.lua` returns. */
type PostingReply =
  string | [passed: number, reason: Reason, move: number, stamp: string, ...conflicts: number[]];

export function itemOf([stock, reserved, sold, price, perBuyer]: Figures): StockItem | null {
  if (perBuyer === null) return null;
  // A copy can be below zero while it holds units that the store no longer has.
  const count = (figure: string): number => Math.max(Number(figure), 0);
  return {
    stock: count(stock),
    reserved: count(reserved),
    sold: count(sold),
    price: JSON.parse(price) as string | null,
    perBuyer: JSON.parse(perBuyer) as number | null,
  };
}

/** Lua gets each term as JSON text and never reads it, so none is rounded. */
export function termsForLua(terms: StockTerms): Record<string, string> {
  return Object.fromEntries(Object.entries(terms).map(([name, value]) => [name, JSON.stringify(value)]));
}

export function movesForLua(moves: readonly Move[]): object[] {
  return moves.map(({ stock, reserved, sold, buyer, followUp, credit, terms }) => ({
    stock,
    reserved,
    sold,
    hasBuyer: buyer === undefined ? undefined : true,
    followUp,
    credit,
    terms: terms && termsForLua(terms),
  }));
}

let unshaped = 0;

/** A text that only postings of one shape share. A shape always holds NUL. */
function mergeText({ shape }: Posting): string {
  return shape ?? String(++unshaped);
}

/** How `post.lua` and `admit.lua` are called. Only the first needs the entries' contents. */
export function postingOperation(
  keys: InventoryKeys,
): Omit<Operation<Posting, Verdict | Stale, PostingReply>, 'script'> {
  const write = ({ task, inMs }: Schedule, contents: () => object): object =>
    keys.durability === 'redis' ? { task, inMs, ...contents() } : {};
  // Calls that are stamped alike share one object.
  let last: { text: string; posted: Posted } | undefined;
  const posted = (text: string): Posted => {
    if (last?.text !== text) last = { text, posted: { ok: true, stamp: JSON.parse(text) as Stamp } };
    return last.posted;
  };
  return {
    effect: 'once',
    weigh: ({ moves }) => moves.length || 1,
    mergeBy: mergeText,
    encode({ moves, added, revised, waitedMs }, request, merged) {
      keys.pushAccounts(moves, request.keys);
      if (revised) request.keys.push(keys.entry(revised.id, revised.entry.revision));
      if (added) for (const posting of merged) request.keys.push(keys.entry(posting.added!.id));
      const posting = {
        calls: merged.length,
        moves: movesForLua(moves),
        waitedMs,
        added: added && write(added.next, () => ({ request: JSON.stringify(added.request) })),
        revised:
          revised &&
          write(revised.next, () => ({
            revision: revised.entry.revision,
            body: JSON.stringify(revised.entry),
          })),
      };
      request.args.push(JSON.stringify(posting));
    },
    decode(reply, { moves }, position) {
      if (typeof reply === 'string') return posted(reply);
      if (reply.includes(position, 4)) return 'conflict';
      if (position < reply[0]) return posted(reply[3]);
      const [, reason, move] = reply;
      return reason === 'stale' || reason === 'stale-buyer'
        ? reason
        : { ok: false, reason, sku: moves[move]!.sku };
    },
  };
}

/** Judges postings and writes nothing. */
export function trials(redis: RedisLayer, keys: InventoryKeys): Calls<Posting, Verdict | Stale> {
  return redis.batcher({
    ...postingOperation(keys),
    script: CHECK,
    effect: 'read',
    preamble: (request) => void request.args.push(keys.durability),
  });
}

/** Makes a function that reads Redis's clock. */
export function redisClock(redis: RedisLayer, { lane }: InventoryKeys): () => Promise<number> {
  const reads = redis.batcher({
    script: NOW,
    effect: 'read',
    mergeBy: () => '',
    encode: () => undefined,
    decode: (now: number) => now,
  });
  return () => reads.run(lane, undefined);
}
