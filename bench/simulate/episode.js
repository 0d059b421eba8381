import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { SimulatedClock } from './clock.js';
import { putDiskOnClock } from './disk.js';
import { findViolations } from './find-violations.js';
import { quickRandom } from './random.js';
import { SCENARIOS } from './scenarios.js';
import { loadScriptWorker, putScriptsOnClock } from './scripts.js';

let isWarm = false;

/** Runs in a worker thread, whose tasks have one `scenario`. `entry` is the module of the library to try. */
export default async function runEpisode(task) {
  const { scenario, seed, faults, isTraced } = task;
  const { warmUp, tallies, checks } = SCENARIOS[scenario];
  const setting = { ...task, library: await import(task.entry) };
  if (!isWarm) await warmUp(setting, (other) => play({ ...setting, ...other }));
  isWarm = true;

  const world = await play(setting);
  const trace = world.lines.join('\n');
  return {
    scenario,
    seed,
    faults,
    simulatedMs: world.endedAt - world.startedAt,
    trace: isTraced ? trace : undefined,
    traceHash: createHash('sha256').update(trace).digest('hex'),
    tallies: tallies(world),
    violations: findViolations(world, checks),
  };
}

async function play({ entry, library, scenario, folder, seed, faults }) {
  const { World, play } = SCENARIOS[scenario];
  const stateDir = mkdtempSync(join(folder, 'state-'));
  const scripts = scenario === 'work' && (await loadScriptWorker(entry));
  const clock = new SimulatedClock(quickRandom(`${seed} runtime`));
  const restoreDisk = putDiskOnClock(clock, quickRandom(`${seed} disk`));
  const restoreScripts = putScriptsOnClock(clock, scripts.default);
  const world = new World(clock, quickRandom(seed));
  const noteCrash = (error) => world.crashes.push(error?.stack ?? error);
  process.on('uncaughtException', noteCrash);
  try {
    await clock.run(play(world, { library, stateDir, faults }));
  } catch (error) {
    noteCrash(error);
  } finally {
    world.endedAt = Date.now();
    process.off('uncaughtException', noteCrash);
    restoreScripts();
    restoreDisk();
    clock.restore();
    rmSync(stateDir, { recursive: true, force: true });
  }
  return world;
}
