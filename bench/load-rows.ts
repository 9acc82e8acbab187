import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Row } from './row.js';

export interface RowFile {
  readonly rows: Row[];
}

/** The rows of each `rows/<feature>.rows.ts`. */
export async function loadRows(): Promise<Row[]> {
  const folder = join(__dirname, 'rows');
  const files = readdirSync(folder).filter((file) => file.endsWith('.rows.ts'));
  const loaded = await Promise.all(files.map((file) => import(join(folder, file)) as Promise<RowFile>));
  return loaded.flatMap(({ rows }) => rows);
}
