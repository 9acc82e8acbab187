// Reads just enough of a statement to tell which rows it writes. Whatever it is unsure of comes out as unknown.

const NAME = String.raw`(?:"[^"]+"|\x60[^\x60]+\x60|\w+)`;
const VALUE = String.raw`(?:\$\d+|-?\d+)`;

const LEADING_COMMENTS = /^(?:\s|\/\*[^]*?\*\/|--.*|#.*)+/;
// A write starts the text, or follows a semicolon, a bracket, a comment or a word that opens a block.
const WRITES =
  /(?:^|[;()\n]|\*\/|\b(?:BEGIN|THEN|ELSE|LOOP|ANALYZE)\b)[^\S\n]*(?:(?:INSERT|UPDATE|DELETE|REPLACE|MERGE|TRUNCATE|LOAD\s+DATA)\s+[^\s(]|COPY\s+[^\s(]+\s*(?:\([^)]*\)\s*)?FROM\b)/i;
const ONE_TABLE = new RegExp(
  String.raw`^(INSERT|UPDATE|DELETE)\s+(?:IGNORE\s+)?(?:INTO\s+|FROM\s+)?(?:${NAME}\.)*(${NAME})\s*(?:\(|(?:SET|WHERE|VALUES|DEFAULT|RETURNING)\b|$)`,
  'i',
);
// With any of these, a condition on the key may not be what it seems.
const INTRICATE = /['#]|--|\/\*|\$\D|\?\?|\|\||\)\s*(?:[=<>!]|IS\b|NOT\b|IN\b)|\b(?:SELECT|OR|XOR|USING)\b/i;
const UNUSUAL_INSERT = /^INSERT\s+IGNORE\b|\bON\s+(?:CONFLICT|DUPLICATE)\b|\bSELECT\b/i;
const COMPARISON = new RegExp(
  String.raw`^\s+\(*(${NAME})\s*(?:=\s*(${VALUE})|\sIN\s*\((${VALUE}(?:,\s*${VALUE})*)\))\)*\s*(?:AND\b|RETURNING\b|$)`,
  'i',
);
const ASSIGNMENT = new RegExp(String.raw`(?<!\w)(${NAME})\s*=\s*(?:(${VALUE})\s*(?=,|$))?`, 'g');

/** Ends a store's statement. It writes the toolkit's tables, or rows that the caches have been told of already. */
export const ANNOUNCED = '/* redis_toolkit */';

const bare = (name: string): string => name.replace(/["`]/g, '').toLowerCase();

/** A statement that changes rows. */
export class WriteStatement {
  /** Undefined unless the statement is a plain write to one table. */
  readonly verb?: 'insert' | 'update' | 'delete';

  private readonly table?: string;

  private constructor(
    private readonly text: string,
    private readonly parameters: unknown[],
  ) {
    const [, verb, table] = (!text.includes(';') && ONE_TABLE.exec(text)) || [];
    this.verb = verb?.toLowerCase() as WriteStatement['verb'];
    this.table = table && bare(table);
  }

  static from(statement: string, parameters: unknown): WriteStatement | undefined {
    const text = statement.replace(LEADING_COMMENTS, '');
    if (text.endsWith(ANNOUNCED) || !WRITES.test(text)) return undefined;
    return new WriteStatement(text.trimEnd().replace(/;$/, ''), Array.isArray(parameters) ? parameters : []);
  }

  /** An insert that adds just the rows that it lists. */
  get isPlainInsert(): boolean {
    return this.verb === 'insert' && !UNUSUAL_INSERT.test(this.text);
  }

  mayWrite(table: string): boolean {
    return this.table ? this.table === bare(table) : this.text.toLowerCase().includes(bare(table));
  }

  get isTruncate(): boolean {
    return !this.verb && /\bTRUNCATE\b/i.test(this.text);
  }

  /** Whether it may give `column` a new value in rows that exist. */
  mayAssign(column: string): boolean {
    if (this.verb === 'delete' || this.isPlainInsert) return false;
    const isSimple = this.verb === 'update' && !INTRICATE.test(this.text);
    const assignments = isSimple ? this.text.split(/\bWHERE\b/i)[0]! : this.text;
    return assignments.toLowerCase().includes(bare(column));
  }

  /** The values that `column` has, before and after, in the rows that an update or a delete can touch. */
  valuesOf(column: string): unknown[] | undefined {
    if (!this.verb || this.verb === 'insert' || INTRICATE.test(this.text)) return undefined;
    const [before = '', condition = '', ...more] = this.numbered().split(/\bWHERE\b/i);
    const [, name = '', one, list] = COMPARISON.exec(condition) ?? [];
    if (more.length > 0 || bare(name) !== bare(column)) return undefined;
    const assigned = [...before.matchAll(ASSIGNMENT)].filter(([, target]) => bare(target!) === bare(column));
    const values = [...(one ?? list!).split(','), ...assigned.map(([, , value]) => value)];
    return values.map((value) =>
      value?.includes('$') ? this.parameters[Number(value.replace('$', '')) - 1] : value?.trim(),
    );
  }

  /** MySQL's placeholders, written as PostgreSQL's. */
  private numbered(): string {
    let count = 0;
    return /\$\d/.test(this.text) ? this.text : this.text.replaceAll('?', () => `$${++count}`);
  }
}
