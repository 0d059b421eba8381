import { expect, test } from 'vitest';
import { fixture, launch } from '../fixtures/harness.js';

test.skipIf(process.platform === 'win32')(
  'every promise holds while servers are killed, frozen and changed',
  async () => {
    // Other tests share the cores, so only the benchmark judges how punctual a deadline is.
    const args = [fixture('../../bench/chaos.js'), '--seed', '1', '--seconds', '30', '--lateness', '1500'];
    const { code, stdout, stderr } = await launch(process.execPath, args).ended;

    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toMatch(/processes left +0 /);
    for (const fault of ['kill', 'freeze', 'disconnect', 'change', 'reload']) expect(stdout).toContain(fault);
  },
);
