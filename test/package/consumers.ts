/** An app that a stranger might have. */
export interface Consumer {
  name: string;
  from?: 'tarball' | 'git';
  /** The files of app/parts that it uses. */
  parts: string[];
  dependencies: Record<string, string>;
  /** More of its package.json. */
  manifest?: object;
  /** The `module` of its tsconfig.json. Default `nodenext`. */
  module?: string;
  /** How it runs once compiled. Default: with `node` alone. */
  runners?: ('node' | 'jest' | 'jest-vm-modules' | 'vitest' | 'esbuild' | 'webpack')[];
}

const nest = (version: string) => ({
  '@nestjs/common': version,
  '@nestjs/core': version,
  '@nestjs/platform-express': version,
  'reflect-metadata': '0.2',
  rxjs: '7',
  typescript: '6',
  '@types/node': '26',
});

const sql = (nestTypeOrm: string, typeorm: string) => ({
  '@nestjs/typeorm': nestTypeOrm,
  typeorm,
  pg: '8',
  mysql2: '3',
});

const integrations = (terminus: string) => ({
  '@nestjs/terminus': terminus,
  '@nestjs/throttler': '6',
  '@opentelemetry/api': '1',
});

const jestPackages = { '@types/jest': '30', jest: '30', 'ts-jest': '29' };
const jest = { preset: 'ts-jest', moduleNameMapper: { '^(\\..*)\\.js$': '$1' } };

// Its own peer ranges stop at Nest 10 and ioredis 5. docs/compatibility.md shows the same entry.
const overrides = {
  '@liaoliaots/nestjs-redis': {
    '@nestjs/common': '$@nestjs/common',
    '@nestjs/core': '$@nestjs/core',
    ioredis: '$ioredis',
  },
};

export const CONSUMERS: Consumer[] = [
  {
    // The lowest release of each peer range, and the lowest TypeScript that Node's types allow.
    name: 'nest10',
    parts: ['liaoliaots', 'typeorm', 'integrations', 'silent-redis'],
    module: 'commonjs',
    dependencies: {
      ...nest('10.0.0'),
      ...sql('10.0.0', '0.3.19'),
      '@liaoliaots/nestjs-redis': '10.0.0',
      '@nestjs/terminus': '10.0.0',
      '@nestjs/throttler': '6.0.0',
      '@opentelemetry/api': '1.9.0',
      ioredis: '5.4.1',
      'reflect-metadata': '0.1.13',
      typescript: '5.6',
    },
  },
  {
    name: 'nest11-jest',
    parts: ['liaoliaots', 'typeorm', 'integrations', 'silent-redis'],
    manifest: { overrides, jest },
    runners: ['node', 'jest'],
    dependencies: {
      ...nest('11'),
      ...sql('11', '0.3'),
      ...integrations('11'),
      '@liaoliaots/nestjs-redis': '10',
      ...jestPackages,
      ioredis: '5',
      typescript: '5.9',
    },
  },
  {
    name: 'nest12-jest',
    parts: ['url', 'typeorm', 'integrations'],
    manifest: { jest },
    runners: ['jest-vm-modules'],
    dependencies: { ...nest('12'), ...sql('12', '1'), ...integrations('12'), ...jestPackages, ioredis: '6' },
  },
  {
    name: 'nest12-esm',
    parts: ['liaoliaots', 'typeorm', 'integrations', 'silent-redis'],
    manifest: { overrides, type: 'module' },
    runners: ['node', 'vitest'],
    dependencies: {
      ...nest('12'),
      ...sql('12', '1'),
      ...integrations('12'),
      '@liaoliaots/nestjs-redis': '10',
      ioredis: '6',
      typescript: '7',
      vitest: '5',
    },
  },
  {
    name: 'no-optional-peers',
    parts: ['url', 'no-store'],
    dependencies: { ...nest('12'), ioredis: '6' },
  },
  {
    name: 'bundled-without-peers',
    parts: ['url', 'no-store'],
    runners: ['esbuild', 'webpack'],
    dependencies: { ...nest('11'), ioredis: '6', esbuild: '0', webpack: '5', 'webpack-cli': '8' },
  },
  {
    name: 'bundled-with-peers',
    parts: ['liaoliaots', 'typeorm'],
    manifest: { overrides },
    runners: ['esbuild'],
    dependencies: {
      ...nest('11'),
      ...sql('11', '0.3'),
      '@liaoliaots/nestjs-redis': '10',
      ioredis: '5',
      esbuild: '0',
    },
  },
  {
    name: 'git',
    from: 'git',
    parts: ['url', 'typeorm'],
    dependencies: { ...nest('12'), ...sql('12', '1'), ioredis: '6' },
  },
];
