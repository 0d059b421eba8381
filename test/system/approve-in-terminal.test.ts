import { expect, test } from 'vitest';
import { shellWord } from '../../dist/src/text/printable.js';
import { describedServer, machine } from '../config/places.js';
import { CLI, launch } from '../fixtures/harness.js';

// util-linux's `script` gives the command a terminal.
test.runIf(process.platform === 'linux')(
  "a person at a terminal is asked about each of a project's servers",
  async () => {
    const { at, env, load } = machine({
      'project/.mcp.json': { mcpServers: { a: describedServer('a'), b: describedServer('b') } },
      'project/a': '',
    });
    const line = [process.execPath, CLI, 'tools', '--json'].map(shellWord).join(' ');
    const { child, waitFor, ended } = launch('script', ['-qec', line, '/dev/null'], { cwd: at('project'), env });
    await waitFor(/New server "a".*Approve\?/s);
    child.stdin.write('y\n');
    await waitFor(/New server "b".*Approve\?/s);
    child.stdin.write('\n');
    const { stdout } = await ended;
    expect(stdout).toContain('mcp__a__read');
    expect(stdout).toContain('signalbox approve b');
    expect(Object.keys((await load()).running)).toEqual(['a']);
  },
);
