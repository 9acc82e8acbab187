import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ts from 'typescript';
import manifest from '../../package.json';
import written from './exports.json';

const INFERENCE = join(__dirname, 'inference.ts');

const entryPoints = Object.entries(manifest.exports).flatMap(([subpath, targets]) =>
  typeof targets === 'string'
    ? []
    : { name: join(manifest.name, subpath), file: targets.import.replace(/dist\/esm(.*)\.js/, 'src$1.ts') },
);

const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
const { options } = ts.parseJsonConfigFileContent(config, ts.sys, resolve('.'));
const program = ts.createProgram([INFERENCE, ...entryPoints.map(({ file }) => resolve(file))], options);
const checker = program.getTypeChecker();

function exportsOf(file: string) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(resolve(file))!)!;
  return checker.getExportsOfModule(module).map((alias) => {
    const symbol = checker.getAliasedSymbol(alias);
    return {
      name: symbol.flags & ts.SymbolFlags.Value ? alias.name : `type ${alias.name}`,
      isDocumented: symbol.getDocumentationComment(undefined).length > 0,
    };
  });
}

describe.each(entryPoints)('$name', ({ name, file }) => {
  // To add a name is a promise to keep it, and to remove one breaks apps.
  it('exports what exports.json lists, each by name', () => {
    expect(
      exportsOf(file)
        .map((found) => found.name)
        .sort(),
    ).toEqual(written[name]);
    expect(readFileSync(file, 'utf8')).not.toMatch(/export (type )?\*|export default/);
  });

  it('documents each export', () => {
    expect(exportsOf(file).filter(({ isDocumented }) => !isDocumented)).toEqual([]);
  });
});

it('infers ids, values and results, and refuses durations with no unit', () => {
  const source = program.getSourceFile(INFERENCE);
  const errors = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
  expect(ts.formatDiagnostics(errors, ts.createCompilerHost(options))).toBe('');
});
