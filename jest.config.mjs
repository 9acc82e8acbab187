const swc = {
  jsc: {
    target: 'esnext',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true },
  },
};

const project = (displayName, testMatch) => ({
  displayName,
  testMatch,
  roots: ['<rootDir>/test', '<rootDir>/src'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    '^nestjs-redis-toolkit$': '<rootDir>/src/index.ts',
    '^nestjs-redis-toolkit/typeorm$': '<rootDir>/src/typeorm/index.ts',
    '^nestjs-redis-toolkit/throttler$': '<rootDir>/src/ratelimit/throttler/index.ts',
    '^nestjs-redis-toolkit/(opentelemetry|terminus)$': '<rootDir>/src/diagnostics/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  setupFilesAfterEnv: ['<rootDir>/test/support/cleanup.ts'],
});

export default {
  globalSetup: '<rootDir>/test/support/start-servers.mjs',
  globalTeardown: '<rootDir>/test/support/stop-servers.mjs',
  testTimeout: 60_000,
  maxWorkers: 2,
  workerIdleMemoryLimit: '1GB',
  projects: [
    project('behaviour', ['**/*.spec.ts']),
    project('e2e', ['**/*.e2e.ts']),
    project('queue', ['**/*.queue.ts']),
    project('matrix', ['**/*.matrix.ts']),
    project('stress', ['**/*.stress.ts']),
  ],
};
