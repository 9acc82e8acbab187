import type { SqlSyntax } from './sql.js';

/** A statement or a part of one, with `?` for each parameter. */
export interface Query {
  readonly text: string;
  readonly parameters: unknown[];
}

/** Strings and numbers are SQL as they stand. Data goes in through `parameter`. */
export type Part = Query | string | number;

export function compose(texts: readonly string[], ...parts: Part[]): Query {
  let text = texts[0]!;
  const parameters: unknown[] = [];
  parts.forEach((part, at) => {
    text += `${typeof part === 'object' ? part.text : part}${texts[at + 1] ?? ''}`;
    if (typeof part === 'object') parameters.push(...part.parameters);
  });
  return { text, parameters };
}

export function joined(parts: Part[], separator = ', '): Query {
  return compose(
    parts.map((_, at) => (at === 0 ? '' : separator)),
    ...parts,
  );
}

export function parameter(value: unknown): Query {
  return { text: '?', parameters: [value] };
}

export function repeated(count: number, text = '?', separator = ', '): string {
  return Array<string>(count).fill(text).join(separator);
}

/** Whether a column has one of at least one value. */
export function among({ dialect }: SqlSyntax, column: string, values: unknown[]): Query {
  if (values.length === 1) return { text: `${column} = ?`, parameters: values };
  // MySQL's drivers write an array as a list.
  return { text: dialect === 'postgres' ? `${column} = ANY (?)` : `${column} IN (?)`, parameters: [values] };
}
