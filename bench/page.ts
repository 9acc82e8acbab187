import { readFileSync, writeFileSync } from 'node:fs';
import { format } from 'prettier';

const PAGE = 'docs/performance.md';

/** In place of the figures of work that threw. */
export const FAILED = 'failed';

export const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
export const rough = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

/** The text between one pair of markers in the docs. It is printed as it grows. */
export class Part {
  private readonly lines: string[] = [];

  constructor(private readonly marker: string) {}

  table(caption: string, columns: unknown[]): void {
    this.add(`\n${caption}\n`);
    this.row(columns);
    this.row(columns.map(() => '---'));
  }

  row(cells: unknown[]): void {
    this.add(`| ${cells.join(' | ')} |`);
  }

  async write(): Promise<void> {
    const page = readFileSync(PAGE, 'utf8');
    const place = new RegExp(`(?<=<!-- ${this.marker} -->).*?(?=<!-- end -->)`, 's');
    if (!place.test(page)) throw new Error(`${PAGE} has no <!-- ${this.marker} --> … <!-- end -->`);
    const written = page.replace(place, () => `\n${this.lines.join('\n')}\n\n`);
    writeFileSync(PAGE, await format(written, { parser: 'markdown' }));
  }

  private add(line: string): void {
    this.lines.push(line);
    console.log(line);
  }
}
