import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { launch, tempDir } from '../fixtures/harness.js';

const WORKER = fileURLToPath(new URL('../store/worker.js', import.meta.url));

test("a killed process's lock is taken over by one waiter at a time", async () => {
  const stateDir = tempDir();
  const worker = (...args) => launch(process.execPath, [WORKER, stateDir, ...args]);
  const holder = worker('hold');
  await holder.waitFor(/holding/);
  holder.child.kill('SIGKILL');
  await Promise.all([1, 2, 3, 4].map(() => worker('count', '5').ended));
  expect((await worker('read').ended).stdout).toBe('20\n');
});
