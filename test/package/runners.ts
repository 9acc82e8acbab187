// The ways in which an installed app is run. Each prepares it, and gives the arguments for `node`.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { command } from './command.js';

// Any bundle of Nest must leave out these, which Nest itself loads lazily. The toolkit must add nothing to them.
const LAZY_IN_NEST = [
  '@nestjs/microservices',
  '@nestjs/microservices/microservices-module',
  '@nestjs/websockets/socket-module',
  'class-transformer',
];

const JEST = ['node_modules/jest/bin/jest.js', '--runInBand'];

export const RUNNERS = {
  node: async () => ['dist/main.js'],

  jest: async () => JEST,

  // Nest 12 is ESM only, and jest can require that only with this flag.
  'jest-vm-modules': async () => ['--experimental-vm-modules', ...JEST],

  async vitest(folder: string) {
    // Vite applies tsconfig.json only to the files that it lists, and this one lists main.ts alone.
    const oxc = { decorator: { legacy: true, emitDecoratorMetadata: true } };
    const config = { oxc, test: { globals: true } };
    writeFileSync(join(folder, 'vitest.config.js'), `export default ${JSON.stringify(config)};`);
    return ['node_modules/vitest/vitest.mjs', 'run'];
  },

  async esbuild(folder: string) {
    // Beside the app, where no node_modules can make up for what the bundle lacks.
    const outfile = `${folder}-esbuild/main.js`;
    const options = ['--bundle', '--minify', '--keep-names', '--platform=node', `--outfile=${outfile}`];
    const externals = LAZY_IN_NEST.map((name) => `--external:${name}`);
    await command(folder, ['node_modules/.bin/esbuild', 'dist/main.js', ...options, ...externals]);
    return [outfile];
  },

  async webpack(folder: string) {
    const path = `${folder}-webpack`;
    const externals = Object.fromEntries(LAZY_IN_NEST.map((name) => [name, `commonjs ${name}`]));
    const config = { mode: 'none', target: 'node', entry: './dist/main.js', output: { path }, externals };
    writeFileSync(join(folder, 'webpack.config.js'), `module.exports = ${JSON.stringify(config)};`);
    await command(folder, ['node_modules/.bin/webpack']);
    return [join(path, 'main.js')];
  },
};
