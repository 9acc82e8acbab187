import { StockConflictError } from '../../inventory/inventory.errors.js';
import type { EntryRow } from '../../inventory/inventory.store.js';
import { among, compose, parameter, type Part, type Query } from '../sql/query.js';
import type { SqlSyntax } from '../sql/sql.js';
import { caseOf, chunksOf, insertNew } from './statements.js';
import type { Step } from './steps.js';
import { ENTRIES } from './tables.js';

/** Steps that write sorted entries, in rounds: a statement can write only one revision of an id. */
export function entryRounds(syntax: SqlSyntax, inventory: string, entries: EntryRow[]): Step[][] {
  const rounds: EntryRow[][] = [];
  let round = 0;
  entries.forEach((entry, at) => {
    round = entry.id === entries[at - 1]?.id ? round + 1 : 0;
    (rounds[round] ??= []).push(entry);
  });
  const steps = (rows: EntryRow[], write: typeof add): Step[] =>
    chunksOf(rows).map((chunk) => ({
      statement: write(syntax, syntax.id(inventory), chunk),
      expected: { rows: chunk.length, otherwise: conflict },
    }));
  const isNew = ({ revision }: EntryRow): boolean => revision === 1;
  const isRevised = (entry: EntryRow): boolean => !isNew(entry);
  return rounds.map((rows) => [...steps(rows.filter(isNew), add), ...steps(rows.filter(isRevised), revise)]);
}

function conflict(): never {
  throw new StockConflictError();
}

function add(syntax: SqlSyntax, inventory: unknown, entries: EntryRow[]): Query {
  const rows = entries.map(({ id, revision, body, task, dueAt }) => ({
    inventory,
    id: syntax.id(id),
    revision,
    body: syntax.id(body),
    task,
    due_at: dueAt,
  }));
  return insertNew(syntax, ENTRIES, rows);
}

function revise(syntax: SqlSyntax, inventory: unknown, entries: EntryRow[]): Query {
  const ids = entries.map(({ id }) => syntax.id(id));
  const write = (value: string | number): Part =>
    typeof value === 'number' ? value : parameter(syntax.id(value));
  const each = (field: keyof EntryRow): Part => {
    const values = entries.map((entry) => entry[field]);
    return caseOf(syntax, 'id', ids, values, { write });
  };
  return compose`UPDATE ${syntax.table(ENTRIES.name)}
    SET revision = revision + 1, body = ${each('body')}, task = ${each('task')}, due_at = ${each('dueAt')}
    WHERE inventory = ${parameter(inventory)} AND ${among(syntax, 'id', ids)} AND revision + 1 = ${each('revision')}`;
}
