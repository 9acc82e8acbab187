import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const FEATURES = ['serial', 'lock', 'ratelimit', 'counter', 'cache', 'inventory'];

/** Imports point one way: typeorm and diagnostics → features → redis → core. */
const layer = (folder, folders, packages) => ({
  files: [`src/${folder}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        paths: packages,
        patterns: folders.map((other) => ({
          regex: `^(\\.\\./)+${other}/`,
          message: `src/${folder} must not import src/${other}.`,
        })),
      },
    ],
  },
});

export default defineConfig(
  { ignores: ['**/dist', '**/generated.ts'] },
  js.configs.recommended,
  {
    files: ['**/*.mjs'],
    languageOptions: { globals: { console: 'readonly', process: 'readonly', URL: 'readonly' } },
  },
  { files: ['test/**/*.ts'], extends: [ts.configs.recommended] },
  {
    files: ['{src,examples,scripts,bench}/**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { project: './tsconfig.json' } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/no-non-null-assertion': 'off',
      // Nest declares its plain option objects as classes.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-unsafe-never': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  layer('core', ['redis', ...FEATURES, 'typeorm', 'diagnostics'], ['ioredis', 'typeorm']),
  layer('redis', [...FEATURES, 'typeorm', 'diagnostics'], ['typeorm']),
  ...FEATURES.map((feature) =>
    layer(
      feature,
      [...FEATURES.filter((other) => other !== feature), 'typeorm', 'diagnostics'],
      ['ioredis', 'typeorm'],
    ),
  ),
  layer('typeorm', ['diagnostics'], ['ioredis']),
  layer('diagnostics', ['typeorm'], ['ioredis', 'typeorm']),
);
