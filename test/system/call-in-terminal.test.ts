import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellWord } from '../../dist/src/text/printable.js';
import { CLI, launch, runCli, tempDir } from '../fixtures/harness.js';
import { stdioServer } from '../fixtures/servers.js';

test.runIf(process.platform === 'linux')('a person answers once, no or always, and only always is kept', async () => {
  const file = join(tempDir(), 'config.json');
  const configure = (entry) =>
    writeFileSync(file, JSON.stringify({ mcpServers: { s: entry }, permissions: { ask: ['mcp__s__pid'] } }));
  const argsFor = (tool) => ['call', `mcp__s__${tool}`, '--config', file];
  const unattended = async (tool) => (await runCli(argsFor(tool))).code;
  async function answering(tool, answer) {
    // util-linux's `script` gives the command a terminal.
    const line = [process.execPath, CLI, ...argsFor(tool)].map(shellWord).join(' ');
    const { child, waitFor, ended } = launch('script', ['-qec', line, '/dev/null']);
    const [question] = await waitFor(/Run it\?.*: /);
    child.stdin.write(`${answer}\n`);
    return [question.includes('[a]lways'), (await ended).code, await unattended(tool)];
  }

  configure(stdioServer());
  expect(await answering('echo', '')).toEqual([true, 1, 1]);
  expect(await answering('echo', 'o')).toEqual([true, 0, 1]);
  expect(await answering('echo', 'a')).toEqual([true, 0, 0]);
  expect(await answering('pid', 'a')).toEqual([false, 1, 1]);

  configure(stdioServer(undefined, { isAnotherCommand: true }));
  expect(await unattended('echo')).toBe(1);
});
