/** Resolves with the first snapshot that fits, and rejects if none does in time. */
export function until(runtime, fits, timeoutMs = 30_000) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      subscription.unsubscribe();
      reject(new Error(`After ${timeoutMs} ms, no snapshot fits ${fits}`));
    }, timeoutMs);
    const subscription = runtime.registry$.subscribe((snapshot) => {
      if (!fits(snapshot)) return;
      clearTimeout(timer);
      queueMicrotask(() => subscription.unsubscribe());
      resolve(snapshot);
    });
  });
}

/** The text of a call that succeeded. A failure must never count as a quick call. */
export function textOf(outcome) {
  if (!outcome.ok) throw new Error(`A call failed as ${outcome.error.code}: ${outcome.error.message}`);
  return outcome.result.content[0].text;
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The bytes of heap and buffers that survive a collection. It needs `--expose-gc`, or that flag set through `v8`. */
export async function retainedBytes(collect = globalThis.gc) {
  // Finalizers run between collections, and let go of more.
  for (let round = 0; round < 3; round++) {
    await new Promise((resolve) => setTimeout(resolve, 10));
    collect();
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
