// Each check returns one line for each violation.
import { groupBy, mayHaveApplied, named, remembered, repeats, sales, type Evidence } from './evidence.js';
import type { Call } from './history.js';
import { RATE_LIMIT } from './kit.js';

/** A call that needs only Redis gets three timeouts. Any other may also wait for SQL, a lock or a loader. */
const limitMsOf = ({ name }: Call) => (name === 'consume' ? 1500 : 10_000);

const EXPECTED_CODES = [
  ...['REDIS_UNAVAILABLE', 'OUTCOME_UNKNOWN', 'STORE_UNAVAILABLE', 'LOCK_BUSY', 'LOCK_LOST'],
  ...['STOCK_CONFLICT', 'TRANSACTION_ABORTED', 'CACHE_LOAD_TIMEOUT'],
];
/** The app's own statements and the recipes' client fail in their own words. */
const DRIVER_ERROR =
  /^(ChangeOfMind|QueryFailedError|QueryRunner\w+Error|DatabaseError|MaxRetriesPerRequestError)|Connection (terminated|lost|is closed)|ECONNRE|EPIPE|OOM|READONLY|CLUSTERDOWN|LOADING|Cluster redirections|None of startup nodes/;
/** At shutdown, TypeORM closes the app's pool under the transactions that are still open. */
const POOL_CLOSED =
  /after calling end on the pool|Driver not Connected|Connection is not established|Pool is closed|NOT_IN_TRANSACTION/;

function numbersOnce(evidence: Evidence) {
  const issued = named(evidence, 'serial').flatMap(({ input, value = [] }) =>
    value.map((number) => `${input} ${number}`),
  );
  const invoices = evidence.invoices.map((number) => `invoice ${number}`);
  return repeats([...issued, ...invoices]).map((number) => `${number} was issued again`);
}

function invoicesGapless({ invoices }: Evidence) {
  const numbers = [...new Set(invoices)].sort((a, b) => a - b);
  return numbers
    .filter((number, at) => number !== (numbers[at - 1] ?? 0) + 1)
    .map((number) => `a gap before invoice ${number}`);
}

function locksExclusive({ deposits }: Evidence) {
  const seen = deposits.map(({ account, balance_seen }) => `balance ${balance_seen} of account ${account}`);
  return repeats(seen).map((balance) => `two committed transactions both read ${balance}`);
}

function neverOversold(evidence: Evidence) {
  return [...sales(evidence)]
    .filter(([, { initial, sold }]) => sold > initial)
    .map(([sku, { initial, sold }]) => `${sku}: ${sold} sold of ${initial}`);
}

function incrementsNotDoubled(evidence: Evidence) {
  return [...groupBy(named(evidence, 'increment'), ({ input }) => input)].flatMap(([id, calls]) => {
    const [total, most] = [evidence.views.get(id)!, calls.filter(mayHaveApplied).length];
    return total > most ? `id ${id}: ${total} in SQL from at most ${most} increments` : [];
  });
}

/** An increment is owed to SQL once a flush or a shutdown has followed it, unless Redis could forget in between. */
function incrementsNotLost(evidence: Evidence) {
  const flushes = named(evidence, 'flush').filter(({ ok }) => ok);
  const isOwed = ({ ok, start, end }: Call) =>
    ok && remembered(evidence, start, flushes.find((flush) => flush.start > end!)?.end ?? Infinity);
  return [...groupBy(named(evidence, 'increment'), ({ input }) => input)].flatMap(([id, calls]) => {
    const [total, least] = [evidence.views.get(id)!, calls.filter(isOwed).length];
    return total < least ? `id ${id}: ${total} in SQL from at least ${least} increments` : [];
  });
}

function eventsOnce(evidence: Evidence) {
  const eventsIn = (calls: Call[]) => calls.map(({ input }) => input.eventId);
  return [...groupBy(named(evidence, 'record'), ({ input }) => input.id)].flatMap(([id, calls]) => {
    const total = evidence.events.get(id)!;
    const least = new Set(eventsIn(calls.filter(({ ok }) => ok))).size;
    const most = new Set(eventsIn(calls.filter(mayHaveApplied))).size;
    return [
      ...(total < least || total > most ? [`id ${id}: ${total} in SQL from ${least} to ${most} events`] : []),
      ...repeats(eventsIn(calls.filter(({ value }) => value))).map((event) => `event ${event} was new twice`),
    ];
  });
}

function noStaleRead(evidence: Evidence) {
  const hasTwoMasters = (at: number) =>
    evidence.faults.some(({ splits, start, end }) => splits && start <= at && at <= end);
  const writes = named(evidence, 'write')
    .filter(({ ok }) => ok)
    .sort((a, b) => b.end! - a.end!);
  const newest = new Map<number, Call>();
  return named(evidence, 'read').flatMap((read) => {
    while (writes.length > 0 && writes.at(-1)!.end! < read.start) {
      const write = writes.pop()!;
      if (write.value > (newest.get(write.input.id)?.value ?? 0)) newest.set(write.input.id, write);
    }
    const write = newest.get(read.input);
    if (!read.ok || !write || read.value >= write.value || hasTwoMasters(read.start)) return [];
    const written = `process ${write.process} wrote ${write.value}${write.input.withTx ? ' with tx' : ''} by ${write.end!.toFixed()} ms`;
    return `row ${read.input}: ${written}; process ${read.process} read ${read.value} at ${read.start.toFixed()} ms`;
  });
}

function limitsHold(evidence: Evidence) {
  const decided = named(evidence, 'consume').filter(({ ok, value }) => ok && !value.degraded);
  return [...groupBy(decided, ({ input }) => input)].flatMap(([key, calls]) => {
    const allowed = calls.filter(({ value }) => value.allowed).length;
    const isBound = remembered(evidence, calls[0]!.start, Math.max(...calls.map(({ end }) => end!)));
    return isBound && allowed > RATE_LIMIT ? `key ${key}: ${allowed} allowed of ${RATE_LIMIT}` : [];
  });
}

function callsSettle({ calls, killed, terminatedAt }: Evidence) {
  return calls.flatMap((call) => {
    const subject = `${call.name} of process ${call.process} at ${call.start.toFixed()} ms`;
    if (call.awakeMs! > limitMsOf(call)) return `${subject} took ${call.awakeMs} ms`;
    const hung =
      call.end === undefined && !killed.has(call.process) && terminatedAt - call.start > limitMsOf(call);
    return hung ? `${subject} never settled` : [];
  });
}

function noSurprise(evidence: Evidence) {
  const surprises = evidence.calls.filter(({ error, end }) => {
    if (!error || EXPECTED_CODES.includes(error.code!)) return false;
    const text = `${error.name} ${error.code} ${error.message}`;
    return !DRIVER_ERROR.test(text) && !(end! > evidence.terminatedAt && POOL_CLOSED.test(text));
  });
  return [
    ...named(evidence, 'unhandled').map(({ input }) => `unhandled: ${input}`),
    ...surprises.map(
      ({ name, start, error }) => `${name} at ${start.toFixed()} ms threw ${error!.name}: ${error!.message}`,
    ),
  ];
}

function shutdownLosesNothing(evidence: Evidence) {
  const { calls, killed, badExits, terminatedAt } = evidence;
  const dropped = calls.filter(({ end, process }) => end === undefined && !killed.has(process));
  return [
    ...badExits,
    ...dropped.map(
      ({ name, process, start }) =>
        `process ${process} exited with ${name} pending since ${(start - terminatedAt).toFixed()} ms`,
    ),
  ];
}

export const CHECKS: Record<string, (evidence: Evidence) => string[]> = {
  'No number is issued twice': numbersOnce,
  'Gapless numbers have no gap': invoicesGapless,
  'Transactions under one lock never overlap': locksExclusive,
  'Nothing is oversold': neverOversold,
  'No increment is counted twice': incrementsNotDoubled,
  'No increment is lost after a flush or SIGTERM': incrementsNotLost,
  'Each recorded event counts once': eventsOnce,
  'No read is stale after an invalidation': noStaleRead,
  'Rate limits hold while Redis remembers': limitsHold,
  'No call is pending past its limit': callsSettle,
  'No unhandled rejection or unknown error': noSurprise,
  'Every feature recovers by itself': ({ stalled }) => stalled,
  'SIGTERM settles every call, and the process exits': shutdownLosesNothing,
};
