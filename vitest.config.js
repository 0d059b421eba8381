import { defineConfig } from 'vitest/config';

const shared = {
  setupFiles: ['test/fixtures/isolate.js'],
  // Tests run the built package as Node loads it, workers and all.
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    // Most tests wait for child processes, so one worker per core is not too many.
    maxWorkers: '100%',
    projects: [
      {
        test: {
          ...shared,
          name: 'main',
          include: ['test/**/*.test.ts'],
          exclude: ['test/system/**'],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          ...shared,
          name: 'system',
          include: ['test/system/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
