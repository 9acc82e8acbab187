/** What a statement does to the transaction that it runs in. */
export type Control =
  | { kind: 'begin' | 'commit' | 'rollback' | 'other' }
  | { kind: 'savepoint' | 'release' | 'rollbackTo'; savepoint: string };

const BEGIN = /^\s*(?:START\s+TRANSACTION\b|BEGIN(?:\s+(?:WORK|TRANSACTION|ISOLATION|READ)\b|\s*;?\s*$))/i;
const END = /^\s*(COMMIT|ROLLBACK)(?:\s+(?:WORK|TRANSACTION))?\s*;?\s*$/i;
const SAVEPOINT = /^\s*(SAVEPOINT|RELEASE|ROLLBACK\s+TO)\s+(?:SAVEPOINT\s+)?["`]?(\w+)["`]?\s*;?\s*$/i;

export function controlOf(statement: string): Control {
  if (BEGIN.test(statement)) return { kind: 'begin' };
  const end = END.exec(statement)?.[1]?.toLowerCase();
  if (end) return { kind: end as 'commit' | 'rollback' };
  const [, verb, name] = SAVEPOINT.exec(statement) ?? [];
  if (!verb || !name) return { kind: 'other' };
  const kind = /^s/i.test(verb) ? 'savepoint' : /^re/i.test(verb) ? 'release' : 'rollbackTo';
  return { kind, savepoint: name.toLowerCase() };
}
