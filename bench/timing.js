import { interleave, median, pick, reportRatio } from './report.js';

const ROUNDS = 11;
const ROUND_MS = 80;
const WARM_UP_MS = 300;

/** Keeps `inFlight` calls of `work` going. Gives calls per second, and milliseconds for each, by the clock and of this process's CPU. */
export async function keepBusy(work, inFlight, durationMs) {
  const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
  let calls = 0;
  async function keepCalling() {
    do await work(calls++);
    while (performance.now() - startedAt < durationMs);
  }
  await Promise.all(Array.from({ length: inFlight }, keepCalling));
  const ms = (performance.now() - startedAt) / calls;
  const { user, system } = process.cpuUsage(cpuBefore);
  return { ms, rate: 1000 / ms, cpuMs: (user + system) / 1000 / calls };
}

/** Reports the calls per second of `work` against those of `baseline`. */
export async function compareRates(label, work, baseline, { target, isGate, ...options } = {}) {
  const pairs = await takeTurns(work, baseline, options);
  reportRatio(label, pick(pairs, 'rate'), 'calls/s', { target, isGate, note: cpuOf(pairs) });
}

/** Reports the time that `work` takes against that of `baseline`. */
export async function compareTimes(label, work, baseline, { target, isGate, ...options } = {}) {
  const pairs = await takeTurns(work, baseline, options);
  const [scale, unit] = pairs[0][1].ms < 1 ? [1000, 'µs'] : [1, 'ms'];
  const times = pairs.map((pair) => pair.map(({ ms }) => ms * scale));
  reportRatio(label, times, unit, { target, isGate, note: cpuOf(pairs) });
}

/** Until V8 has optimised a client's code, a round measures the compiler. */
export async function warmUp(clients, calls, durationMs = 1000) {
  for (const { send } of clients) await keepBusy((index) => send(calls[index % calls.length]), 64, durationMs);
}

async function takeTurns(work, baseline, { inFlight = 1, rounds = ROUNDS, roundMs = ROUND_MS }) {
  for (const side of [work, baseline]) await keepBusy(side, inFlight, Math.min(2 * roundMs, WARM_UP_MS));
  return interleave(rounds, ...[work, baseline].map((side) => () => keepBusy(side, inFlight, roundMs)));
}

function cpuOf(pairs) {
  return `this process's CPU ${median(pick(pairs, 'cpuMs').map(([own, baseline]) => own / baseline)).toFixed(2)}x`;
}
