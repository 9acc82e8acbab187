import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { command } from './command.js';
import type { Consumer } from './consumers.js';

const SHOWN = ['@nestjs/core', 'ioredis', 'typeorm', 'typescript', 'jest', 'vitest', 'esbuild', 'webpack'];

function filesOf({ parts, dependencies, manifest, module = 'nodenext' }: Consumer) {
  const imports = [
    "import { run } from './run.js';",
    ...parts.map((part, index) => `import { part as part${index} } from './parts/${part}.js';`),
  ].join('\n');
  const run = `run([${parts.map((_, index) => `part${index}`).join(', ')}])`;
  const hasJest = 'jest' in dependencies;
  // What `nest new` writes, made strict.
  const compilerOptions = {
    module,
    target: 'es2023',
    strict: true,
    skipLibCheck: true,
    emitDecoratorMetadata: true,
    experimentalDecorators: true,
    isolatedModules: true,
    types: hasJest ? ['node', 'jest'] : ['node'],
    rootDir: 'src',
    outDir: 'dist',
  };
  return {
    'package.json': JSON.stringify({ private: true, dependencies, ...manifest }, null, 2),
    'tsconfig.json': JSON.stringify({ compilerOptions, files: ['src/main.ts'] }, null, 2),
    'src/main.ts': `${imports}\nvoid ${run}.then(() => console.log('passed'));\n`,
    'src/app.spec.ts': `${imports}\nit('runs', () => ${run}, 60_000);\n`,
  };
}

/** Creates the app, installs the package into it and compiles it. Resolves to the versions that it got. */
export async function install(consumer: Consumer, source: string, folder: string) {
  cpSync(join(__dirname, 'app'), join(folder, 'src'), { recursive: true });
  for (const [file, text] of Object.entries(filesOf(consumer))) writeFileSync(join(folder, file), text);
  await command(folder, ['npm', 'install', '--no-audit', '--no-fund', source]);
  await command(folder, ['node_modules/.bin/tsc']);
  await command(folder, ['node_modules/.bin/nestjs-redis-toolkit', '--help']);

  const versionOf = (name: string) =>
    JSON.parse(readFileSync(join(folder, 'node_modules', name, 'package.json'), 'utf8')).version;
  return SHOWN.filter((name) => name in consumer.dependencies).map((name) => `${name} ${versionOf(name)}`);
}
