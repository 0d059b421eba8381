// Mistakes that are easy to make in the first hour, each of which must name itself.
import { createRuntime, loadConfig } from 'mcp-signalbox';
import { expect, test } from 'vitest';

test('what loadConfig gives is not taken for an empty config', async () => {
  const loading = loadConfig({ file: 'runtime.config.json' });
  for (const slip of [loading, await loading]) {
    expect(() => createRuntime(slip)).toThrow('const { config } = await loadConfig()');
  }
  await expect(loadConfig('runtime.config.json')).rejects.toThrow('{ file: PATH }');
});
