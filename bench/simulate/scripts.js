import { threadId } from 'node:worker_threads';
import engine from '@jitl/quickjs-wasmfile-release-sync';
import { Piscina } from 'piscina';
import { newQuickJSWASMModuleFromVariant } from 'quickjs-emscripten-core';

const STEP_MS = 1;

export async function loadScriptWorker(entry) {
  // The first engine imports its parts, which cannot be done on the simulated disk.
  await newQuickJSWASMModuleFromVariant(engine);
  return import(new URL('../workers/script.js', import.meta.resolve(entry)));
}

/**
 * Has the real sandbox run each step of a script on this thread, at a simulated moment. No seed could time a pool of
 * threads. `work` is what those would run. Gives the function that undoes this.
 */
export function putScriptsOnClock(clock, work) {
  const { run, threads } = Object.getOwnPropertyDescriptors(Piscina.prototype);
  Object.defineProperties(Piscina.prototype, {
    run: { value: (task) => clock.doAlone(STEP_MS, async () => structuredClone(await work(structuredClone(task)))) },
    threads: { get: () => [{ threadId }] },
  });
  return () => Object.defineProperties(Piscina.prototype, { run, threads });
}
