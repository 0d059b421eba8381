import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadConfig } from 'mcp-signalbox';
import { resolveConfig } from '../../dist/src/config/resolve.js';
import { launchCli, runCli, tempDir } from '../fixtures/harness.js';

/** A machine of its own. Paths start with `home/`, `project/` or `managed/`; an object is written as JSON. */
export function machine(files = {}) {
  const root = realpathSync(tempDir('my café '));
  const at = (path) => join(root, path);
  const write = (path, content) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(
      at(path),
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  };
  mkdirSync(at('project/.git'), { recursive: true });
  for (const [path, content] of Object.entries(files)) write(path, content);

  const options = { cwd: at('project'), home: at('home'), managedDir: at('managed'), stateDir: at('state'), env: {} };
  const env = { HOME: options.home, SIGNALBOX_MANAGED_DIR: options.managedDir, SIGNALBOX_STATE_DIR: options.stateDir };
  return {
    at,
    write,
    env,
    load: async (more) => withResolved(await loadConfig({ ...options, ...more })),
    run: (...args) => runCli(args, { cwd: options.cwd, env }),
    launch: (...args) => launchCli(args, { cwd: options.cwd, env }),
  };
}

/** Adds what the runtime makes of the config, and rows and specs by name. */
export function withResolved(loaded) {
  const resolved = resolveConfig(loaded.config);
  const byName = (list) => Object.fromEntries(list.map((item) => [item.name, item]));
  const running = resolved.servers.filter(({ target }) => !['unusable', 'disabled'].includes(target.type));
  return {
    ...loaded,
    resolved,
    rows: byName(loaded.servers),
    specs: byName(resolved.servers),
    running: Object.fromEntries(running.map(({ name, target }) => [name, target.command ?? target.url])),
  };
}

/** A config whose servers each have just a command. */
export const commands = (byName) => ({
  mcpServers: Object.fromEntries(Object.entries(byName).map(([name, command]) => [name, { command }])),
});

/** The entry of described-server.js. */
export const describedServer = (file) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL('described-server.js', import.meta.url)), file],
});
