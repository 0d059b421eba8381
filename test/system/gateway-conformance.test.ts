import { expect, test } from 'vitest';
import { launchGateway } from '../fixtures/gateway/clients.js';
import { fixture, launch, tempDir } from '../fixtures/harness.js';
import { programPath, toolPath } from './programs.js';

const HEADER_SCENARIOS = ['http-header-validation', 'http-custom-header-server-validation'];

const passedIn = (summary) => Array.from(summary.matchAll(/✓ ([\w-]+)/g), ([, name]) => name);

test.each([
  { version: '2025-11-25', era: 'legacy', scenarios: 30, alsoPassed: ['server-session-lifecycle'] },
  { version: '2025-11-25', era: 'modern', scenarios: 30, alsoPassed: ['server-session-lifecycle'] },
  { version: '2026-07-28', era: 'modern', scenarios: 37, alsoPassed: HEADER_SCENARIOS },
])(
  'all $scenarios server scenarios of $version pass with a $era server behind',
  async ({ version, era, scenarios, alsoPassed }) => {
    const suite = { command: process.execPath, args: [fixture('gateway/conformance-server.js'), era] };
    const { url } = await launchGateway({ mcpServers: { suite } }, ['--no-auth']);
    const args = [toolPath('conformance'), 'server', '--url', `${url}/mcp/suite`, '--requirements', version];
    const { code, stdout } = await launch(programPath('node22'), args, { cwd: tempDir() }).ended;
    const [all, unscored] = stdout.slice(stdout.indexOf('SUMMARY')).split('Not scored').map(passedIn);
    expect(
      all.filter((name) => !unscored.includes(name)),
      stdout,
    ).toHaveLength(scenarios);
    expect(unscored).toEqual(expect.arrayContaining(alsoPassed));
    expect(code, stdout).toBe(0);
  },
);
