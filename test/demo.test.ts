import { expect, test } from 'vitest';
import { fixture, launch } from './fixtures/harness.js';

test('the demo shows an early call, a recovery and a timeout', async () => {
  const { code, stdout, stderr } = await launch(process.execPath, [fixture('../../examples/demo.js')]).ended;

  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/not ready yet.*filesystem: connecting -> ready.*It answered/s);
  expect(stdout).toMatch(/memory: ready -> failed.*SIGKILL.*memory: connecting -> ready.*It answers again/s);
  expect(stdout).toMatch(/timeout: .*may have run/);
});
