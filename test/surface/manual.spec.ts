// Runs the examples of docs/testing.md, which are jest tests.
import { readFileSync } from 'node:fs';
import { transformSync } from '@swc/core';

describe('docs/testing.md', () => {
  for (const [, example] of readFileSync('docs/testing.md', 'utf8').matchAll(/```ts\n(.*?)```/gs)) {
    const { code } = transformSync(example!, {
      jsc: {
        target: 'es2022',
        parser: { syntax: 'typescript', decorators: true },
        transform: { legacyDecorator: true, decoratorMetadata: true },
      },
      module: { type: 'commonjs' },
    });
    new Function('require', 'exports', 'jest', code)(require, {}, jest);
  }
});
