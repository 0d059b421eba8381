import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, loadConfig } from 'mcp-signalbox';
import { CLI } from '../gateway/programs.js';
import { atMost, interleave, report, reportRatio } from '../report.js';
import { sandbox } from '../sandbox.js';

const KINDS_OF_FAILURE = 200;
const UNRESOLVED_CALLS = 1000;
let running;
const CHARGE = {
  name: 'charge',
  description: 'Is cancelled as soon as it runs.',
  inputSchema: { type: 'object' },
  run: () => new Promise(() => running.abort()),
};

export async function run() {
  const file = join(sandbox, 'full.json');
  writeFileSync(file, '{ "mcpServers": {}, "permissions": { "default": "allow" } }');
  const { config } = await loadConfig({ file });
  report('a store full of failed calls', (await fill(config)) / 2 ** 20, { unit: ' MiB', places: 1 });
  await timeHistory(file, { target: atMost(4) });
  // These are never dropped, and each is a record to read.
  report('and unresolved calls', await cancelMidway(config), { unit: '' });
  await timeHistory(file);
}

async function timeHistory(file, options) {
  const time = (command) => () => {
    const startedAt = performance.now();
    execFileSync(process.execPath, [CLI, command, '--config', file], { stdio: 'ignore' });
    return performance.now() - startedAt;
  };
  // A command's first run fills the cache of compiled code.
  for (const command of ['history', 'config']) time(command)();
  reportRatio('history, against config', await interleave(5, time('history'), time('config')), 'ms', options);
}

/** Runs whose failures are all unlike, until the history drops records for room. Gives its size. */
async function fill(config) {
  const folder = join(process.env.SIGNALBOX_STATE_DIR, 'history');
  rmSync(folder, { recursive: true, force: true });
  const isFull = async (runtime) => (await runtime.history({ server: 'none' })).dropped;
  for (let run = 1; ; run++) {
    const runtime = createRuntime(config, { history: true });
    await failUnsent(runtime, `job-${run}`);
    await runtime.close();
    if (run % 20 === 0 && (await isFull(runtime))) break;
  }
  return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
}

async function failUnsent(runtime, caller) {
  for (let kind = 0; kind < KINDS_OF_FAILURE; kind++) await runtime.call(`tool_${kind}`, {}, { caller });
}

async function cancelMidway(config) {
  const runtime = createRuntime(config, { builtins: [CHARGE] });
  for (let order = 0; order < UNRESOLVED_CALLS; order++) {
    running = new AbortController();
    await runtime.call('charge', { order }, { signal: running.signal });
  }
  const { length } = await runtime.unresolved();
  await runtime.close();
  return length;
}
