// Type-checks each TypeScript block of the Markdown files, as a module of its own.
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ts from 'typescript';

const pages = ['.', 'docs', ...readdirSync('examples').map((example) => join('examples', example))].flatMap(
  (folder) =>
    readdirSync(folder)
      .filter((file) => file.endsWith('.md'))
      .map((file) => join(folder, file)),
);

const blocks = new Map();
for (const page of pages) {
  const text = readFileSync(page, 'utf8');
  for (const { 1: code, index } of text.matchAll(/^ *```(?:ts|typescript)\n(.*?)^ *```/gms)) {
    // Padded, so that an error's line number is the page's.
    const line = text.slice(0, index).split('\n').length;
    blocks.set(resolve(`${page}.${line}.ts`), `${'\n'.repeat(line)}${code}\nexport {};`);
  }
}

const { options } = ts.parseJsonConfigFileContent(
  ts.readConfigFile('tsconfig.json', ts.sys.readFile).config,
  ts.sys,
  resolve('.'),
);
// An example may be a jest test.
Object.assign(options, { noEmit: true, types: ['node', 'jest'] });
const host = ts.createCompilerHost(options);
host.readFile = (path) => blocks.get(path) ?? ts.sys.readFile(path);
const program = ts.createProgram([...blocks.keys()], options, host);
const errors = [...blocks.keys()].flatMap((path) =>
  ts.getPreEmitDiagnostics(program, program.getSourceFile(path)),
);

console.log(
  `${ts.formatDiagnostics(errors, host)}${blocks.size} blocks in the docs, ${errors.length} type errors`,
);
process.exitCode = errors.length > 0 ? 1 : 0;
