// The bare server starts in a steady, short time, so what is left is the runtime's own delay. The signal comes right
// after the server was last heard, which is the worst moment.
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime } from 'mcp-signalbox';
import * as sdk from '../hosts/sdk.js';
import { isRunning, textOf, until } from '../observe.js';
import { atMost, report, whole } from '../report.js';
import { bareStdio } from '../servers/launch.js';

const TRIALS = 3;
const SETTINGS = { healthIntervalMs: 1000, healthTimeoutMs: 250, timeoutMs: 1000 };
const RESTART_ALLOWANCE_MS = 300;
/** Two signals, with at most 2 s before each. */
const LONGEST_ENDING_MS = 4000;
const CALL_EVERY_MS = 10;

export async function run() {
  for (const signal of ['SIGKILL', 'SIGSTOP']) {
    for (const isBusy of [false, true]) {
      const trials = [];
      while (trials.length < TRIALS) trials.push(await trial(signal, isBusy));
      const [{ ms, allowed }] = trials.sort((a, b) => b.ms / sumOf(b.allowed) - a.ms / sumOf(a.allowed));
      const detail = Object.entries(allowed).map(([what, ms]) => `${whole(ms)} ${what}`);
      const label = `${signal}, ${isBusy ? 'under calls' : 'idle'}, worst of ${TRIALS}`;
      report(label, ms, { unit: ' ms', target: atMost(sumOf(allowed)), detail: detail.join(' + ') });
    }
  }
}

async function trial(signal, isBusy) {
  const startUpMs = await ownStartUpMs();
  const runtime = createRuntime({
    mcpServers: { bench: bareStdio() },
    defaults: SETTINGS,
    permissions: { default: 'allow' },
  });
  const call = () => runtime.call('mcp__bench__echo', { text: 'hello' });
  textOf(await call());
  const { pid } = runtime.snapshot().servers.bench;
  const calling = isBusy ? setInterval(call, CALL_EVERY_MS) : undefined;
  try {
    const signalledAt = performance.now();
    process.kill(pid, signal);
    const [endingMs, readyAt] = await Promise.all([
      timeToEnd(runtime, pid),
      until(runtime, ({ servers: { bench } }) => bench.state === 'ready' && bench.pid !== pid).then(() =>
        performance.now(),
      ),
    ]);
    textOf(await call());
    const allowed = { 'start-up': startUpMs, allowance: RESTART_ALLOWANCE_MS };
    if (signal === 'SIGSTOP') {
      allowed.probes = SETTINGS.healthIntervalMs + 2 * SETTINGS.healthTimeoutMs;
      allowed.ending = Math.min(endingMs, LONGEST_ENDING_MS);
      if (isBusy) allowed.timeout = SETTINGS.timeoutMs;
    }
    return { ms: readyAt - signalledAt, allowed };
  } finally {
    clearInterval(calling);
    await runtime.close();
  }
}

/** From spawn to a first answer, as another client sees it. */
async function ownStartUpMs() {
  const startedAt = performance.now();
  const client = await sdk.connect(bareStdio());
  const ms = performance.now() - startedAt;
  await client.close();
  return ms;
}

/** From when the runtime gives the process up until it is gone. */
async function timeToEnd(runtime, pid) {
  await until(runtime, ({ servers }) => servers.bench.pid !== pid);
  const givenUpAt = performance.now();
  while (isRunning(pid)) {
    if (performance.now() - givenUpAt > 2 * LONGEST_ENDING_MS) throw new Error(`Process ${pid} was never ended.`);
    await sleep(5);
  }
  return performance.now() - givenUpAt;
}

const sumOf = (parts) => Object.values(parts).reduce((sum, part) => sum + part);
