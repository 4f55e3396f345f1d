import { defineConfig } from 'vitest/config';

const shared = { testTimeout: 60_000, hookTimeout: 120_000, expect: { poll: { timeout: 30_000, interval: 100 } } };

export default defineConfig({
  test: {
    globalSetup: ['test/support/build.ts'],
    maxWorkers: 2,
    projects: [
      // Needs nothing but Node.
      { test: { ...shared, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['**/*.{pg,live}.test.ts'] } },
      // Needs RUNSPAN_TEST_DATABASE_URL. The *.db tests run above on the embedded database, and here again.
      {
        test: {
          ...shared,
          name: 'postgres',
          include: ['test/**/*.{db,pg}.test.ts'],
          env: { TEST_DATABASE: 'postgres' },
        },
      },
      // Needs the real emitters, backends and browser that .ci/install provides.
      {
        test: {
          ...shared,
          name: 'live',
          include: ['test/**/*.live.test.ts', ...(process.env.RECORD ? ['test/**/*.record.ts'] : [])],
          env: { TEST_DATABASE: 'postgres' },
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
