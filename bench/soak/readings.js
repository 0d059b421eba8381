import { EventEmitter, getEventListeners } from 'node:events';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { retainedBytes } from '../observe.js';

/** Long enough for idle keep-alive sockets to close, whose number is chance. */
const QUIET_MS = 5500;

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

// Whatever gets a listener from now on is remembered weakly, so that its listeners can be counted while it lives.
const listenedTo = new Set();
const namesOf = new WeakMap();
const forgetting = new FinalizationRegistry((reference) => listenedTo.delete(reference));
for (const method of ['on', 'addListener', 'prependListener']) watch(EventEmitter.prototype, method);
watch(EventTarget.prototype, 'addEventListener');

/** What the process holds once it has been left alone. A leak is in every sample, and a probe or a poll is not. */
export async function takeReading() {
  await sleep(QUIET_MS);
  const samples = [await sample(), await sample(), await sample()];
  return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, Math.min(...samples.map((it) => it[key]))]));
}

async function sample() {
  const bytes = await retainedBytes(collect);
  return {
    'kB of heap': bytes / 1000,
    'handles and timers': process.getActiveResourcesInfo().length,
    'file descriptors': readdirSync('/dev/fd').length,
    listeners: [...listenedTo].reduce((sum, reference) => sum + listenersOn(reference.deref()), 0),
  };
}

function listenersOn(target) {
  return [...(namesOf.get(target) ?? [])].reduce((sum, name) => sum + getEventListeners(target, name).length, 0);
}

function watch(prototype, method) {
  const original = prototype[method];
  prototype[method] = function (name, ...rest) {
    if (!namesOf.has(this)) {
      const reference = new WeakRef(this);
      namesOf.set(this, new Set());
      listenedTo.add(reference);
      forgetting.register(this, reference);
    }
    namesOf.get(this).add(name);
    return original.call(this, name, ...rest);
  };
}
