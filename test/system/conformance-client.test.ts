import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fixture, launch, tempDir } from '../fixtures/harness.js';
import { programPath, toolPath } from './programs.js';

const COMMAND = `"${process.execPath}" "${fixture('remote/conformance-client.js')}"`;
const MACHINE_SCENARIOS = ['auth/client-credentials-basic', 'auth/client-credentials-jwt'];

/** The client scenarios that the suite scores for a revision. */
function scoredScenarios(revision) {
  const file = join(
    dirname(toolPath('conformance')),
    '../@modelcontextprotocol/conformance/requirements',
    `${revision}.yaml`,
  );
  const [section] = readFileSync(file, 'utf8').match(/^client:\n( .*\n)+/m);
  return [...section.matchAll(/^ {2}- (\S+)/gm)].map(([, name]) => name);
}

// One at a time: the suite's own run starts every client at once, which starves the scenarios that measure time.
describe.each([
  ['2025-11-25', 18],
  ['2026-07-28', 32],
])('the client conformance suite for %s', (revision, count) => {
  const scored = scoredScenarios(revision);

  test(`scores ${count} scenarios`, () => expect(scored).toHaveLength(count));

  test.each([...scored, ...MACHINE_SCENARIOS])('%s', async (scenario) => {
    const folder = tempDir();
    const flags = ['--scenario', scenario, '--spec-version', revision, '--force', '--timeout', '90000', '-o', folder];
    const args = [toolPath('conformance'), 'client', '--command', COMMAND, ...flags];
    const { code, stdout, stderr } = await launch(programPath('node22'), args, { cwd: folder }).ended;

    const file = readdirSync(folder, { recursive: true }).find((name) => name.endsWith('checks.json'));
    const checks = JSON.parse(readFileSync(join(folder, file), 'utf8'));
    expect(checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING')).toEqual([]);
    // A client that never connects fails no check of some scenarios.
    expect(checks.map(({ status }) => status)).toContain('SUCCESS');
    expect(code, stdout + stderr).toBe(0);
  });
});
