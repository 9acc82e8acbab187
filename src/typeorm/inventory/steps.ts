import { compose, joined, type Query } from '../sql/query.js';
import type { Sql, SqlSyntax } from '../sql/sql.js';

// Keeps one statement within PostgreSQL's 65,535 parameters.
const MAX_STEPS = 8;

const CONFLICT = 'redis_toolkit: a conflict over stock or an id, which the toolkit handles';

/** A statement that writes rows. */
export interface Step {
  readonly statement: Query;
  /** Given if the statement is conditional. */
  readonly expected?: {
    readonly rows: number;
    /** Throws, unless the rows that were missed do not matter. */
    otherwise(sql: Sql, matched: number): Promise<void> | void;
  };
}

/** Runs steps in order, inside a transaction. No two may write the same row, since PostgreSQL gets one statement. */
export async function runSteps(sql: Sql, steps: Step[]): Promise<void> {
  let counts: unknown[] | undefined;
  if (steps.length > 1 && fitInOne(sql, steps)) {
    const { text, parameters } = asOne(steps, `ARRAY[${steps.map(countOf).join(', ')}] AS counts`);
    counts = (await sql.rows<{ counts: unknown[] }>(text, parameters))[0]!.counts;
  }
  for (const [at, { statement, expected }] of steps.entries()) {
    const matched = Number(counts?.[at] ?? (await sql.execute(statement.text, statement.parameters)));
    if (expected && matched < expected.rows) await expected.otherwise(sql, matched);
  }
}

/** One statement that writes all the steps' rows, or else fails or matches none. Undefined if there is none. */
export function allOrNothing(syntax: SqlSyntax, steps: Step[]): Query | undefined {
  if (steps.length === 1 && steps[0]!.expected?.rows === 1) return steps[0]!.statement;
  if (!fitInOne(syntax, steps)) return undefined;
  const conditions = steps.map((step, at) => `${countOf(step, at)} >= ${step.expected?.rows ?? 0}`);
  // Plain SQL cannot raise an error, but a cast can fail, and it shows its text in the server's log.
  const verdict = `CASE WHEN ${conditions.join(' AND ')} THEN '1' ELSE '${CONFLICT}' END`;
  return asOne(steps, `CAST(${verdict} AS integer)`);
}

function fitInOne({ dialect }: SqlSyntax, steps: Step[]): boolean {
  return dialect === 'postgres' && steps.length <= MAX_STEPS;
}

function countOf(_: Step, at: number): string {
  return `(SELECT count(*) FROM step${at})`;
}

/** PostgreSQL runs each step when `result` first needs it, so rows are locked in the order of the steps. */
function asOne(steps: Step[], result: string): Query {
  const named = steps.map(({ statement }, at) => compose`step${at} AS (${statement} RETURNING 1)`);
  return compose`WITH ${joined(named)} SELECT ${result}`;
}
