// Usage: npm run bench:chaos [-- --seed N --seconds N --lateness MS]. It exits 1 if a promise of the runtime is broken.
// The seed fixes which fault hits which server, and in what order. Timing is the machine's own.
import './sandbox.js';
import { randomInt } from 'node:crypto';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime } from 'mcp-signalbox';
import { judge } from './chaos/judge.js';
import { seededRandom } from './chaos/random.js';
import { startTargets } from './chaos/targets.js';
import { Traffic } from './chaos/traffic.js';
import { numericFlags } from './flags.js';
import { until } from './observe.js';
import { report } from './report.js';

const FAULT_EVERY_MS = 500;
const SETTINGS = { timeoutMs: 2000, healthIntervalMs: 1000, healthTimeoutMs: 500, maxConcurrent: 32 };
/** The longest backoff, and time to connect after it. */
const HEALING_MS = 45_000;

// `lateness` is how late a timer may fire on a busy machine.
const { seed, seconds, lateness } = numericFlags({ seed: randomInt(1, 1e6), seconds: 600, lateness: 250 });
const random = seededRandom(seed);
const targets = await startTargets();
const config = () => ({
  mcpServers: Object.fromEntries(targets.map(({ name, entry }) => [name, entry])),
  defaults: SETTINGS,
  permissions: { default: 'allow' },
});
const runtime = createRuntime(config());
await runtime.settled();
console.log(`chaos: seed ${seed}, ${seconds} s, ${targets.length} servers`);

const stalls = monitorEventLoopDelay();
stalls.enable();
const traffic = new Traffic(runtime, targets, seededRandom(seed + 1));
const faults = await injectFaults();
await traffic.stop();
// No timer fires during a stall, so a long one explains late calls.
report('longest stall of this process', stalls.max / 1e6, { unit: ' ms' });
const unwell = await awaitHealing();
await runtime.close();
await Promise.all(targets.map((target) => target.stop?.()));
judge({ seconds, faults, unwell, targets, calls: traffic.calls, timeoutMs: SETTINGS.timeoutMs, latenessMs: lateness });

/** Gives the kind of each fault that hit something. A server has one fault at a time. */
async function injectFaults() {
  const hits = [];
  const turns = new Map();
  const reload = () => runtime.configure(config());
  for (let count = 0; count < (seconds * 1000) / FAULT_EVERY_MS; count++) {
    await sleep(FAULT_EVERY_MS * 2 * random());
    const target = random.pick(targets);
    const [kind, inflict] = random.pick(Object.entries(target.faults));
    const strength = random();
    const strike = async () => (await inflict({ runtime, reload, strength })) === false || hits.push(kind);
    turns.set(target, Promise.resolve(turns.get(target)).then(strike));
  }
  await Promise.all(turns.values());
  return hits;
}

/** Says what is wrong with each server that, with no call to prompt it, is not ready with its current tools. */
async function awaitHealing() {
  // A fault may not have been noticed yet.
  await sleep(SETTINGS.healthIntervalMs + 2 * SETTINGS.healthTimeoutMs + SETTINGS.timeoutMs);
  const down = ({ servers }) => Object.entries(servers).filter(([, { state }]) => state !== 'ready');
  const snapshot = await until(runtime, (it) => down(it).length === 0, HEALING_MS).catch(runtime.snapshot);
  const problems = down(snapshot).map(([name, { state, cause }]) => `${name} is ${state}: ${cause?.message}`);
  return problems.length > 0 ? problems : (await Promise.all(targets.map(checkFollowed))).flat();
}

async function checkFollowed({ name }) {
  const outcome = await runtime.call(`mcp__${name}__change`);
  if (!outcome.ok) return [`${name} fails a call: ${outcome.error.message}`];
  const added = `mcp__${name}__${name}_v${outcome.result.content[0].text}`;
  return until(runtime, ({ tools }) => tools.some((tool) => tool.name === added), HEALING_MS).then(
    () => [],
    () => [`${name} changed its tools, and the registry did not follow`],
  );
}
