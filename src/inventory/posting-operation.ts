// How a posting reaches `lib/posting.lua`, and what its reply means.
import type { Operation } from '../redis/operation.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { StockTerms } from './inventory.js';
import type { InventoryKeys } from './keys.js';
import type { Move, Posted, Posting, Refused, Stamp, Verdict } from './ledger.js';
import { CHECK } from './lua/generated.js';
import type { Calls } from './scripts.js';

/** Copies must be loaded before the posting can be judged. */
export type Stale = 'stale' | 'stale-buyer';

type Reason = Refused['reason'] | Stale;

/** What `lib/posting.lua` returns. */
type PostingReply =
  string | [passed: number, reason: Reason, move: number, stamp: string, ...conflicts: number[]];

/** Lua gets each term as JSON text and never reads it, so none is rounded. */
function termsForLua(terms: StockTerms): Record<string, string> {
  return Object.fromEntries(Object.entries(terms).map(([name, value]) => [name, JSON.stringify(value)]));
}

// JSON.stringify of a whole posting would take a third of a call's time.
function field(name: string, value: unknown): string {
  return value === undefined ? '' : `,"${name}":${JSON.stringify(value)}`;
}

function moveJson({ stock, reserved, sold, buyer, followUp, credit, terms }: Move): string {
  return (
    `{"stock":${stock},"reserved":${reserved},"sold":${sold}${buyer === undefined ? '' : ',"hasBuyer":true'}` +
    `${field('followUp', followUp)}${field('credit', credit)}${field('terms', terms && termsForLua(terms))}}`
  );
}

let unshaped = 0;

/** A text that only postings of one shape share. A shape always holds NUL. */
function mergeText({ shape }: Posting): string {
  return shape ?? String(++unshaped);
}

/** Only an inventory with no store sends the entries' contents. */
export function postingOperation(
  keys: InventoryKeys,
): Omit<Operation<Posting, Verdict | Stale, PostingReply>, 'script'> {
  const contents = (value: object): string => (keys.durability === 'redis' ? JSON.stringify(value) : '');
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
      const toRevise = revised && { ...revised.next, revision: revised.entry.revision };
      request.args.push(
        `{"calls":${merged.length},"moves":[${moves.map(moveJson).join()}]` +
          `${field('waitedMs', waitedMs)}${field('added', added?.next)}${field('revised', toRevise)}}`,
      );
      if (revised) request.args.push(contents(revised.entry));
      if (added) request.args.push(contents(added.request));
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
