import { threadId } from 'node:worker_threads';
import { useEngineCode } from './script-engine.js';
import type { Report, SandboxLimits, Task } from './script-messages.js';
import { Sandbox } from './script-sandbox.js';

const MAX_HELD_BYTES = 512 * 1024 * 1024;

/** The scripts that wait, the least recently used first. It is only a cache: the host can have any of them rebuilt. */
const sandboxes = new Map<number, Sandbox>();

/** A thread's first task brings the engine's code. The reply is the thread's id, which tells the host that it is ready. */
export default function run(task: Task | { engineCode: object }): Promise<Report | number | undefined> {
  return 'engineCode' in task ? warmUp(task.engineCode) : advance(task);
}

/** The first run compiles much of the engine, which must not count as any script's time. */
async function warmUp(engineCode: object): Promise<number> {
  useEngineCode(engineCode);
  const limits = { cpuMs: 60_000, memoryBytes: 2 ** 24, maxValueBytes: 1 } as SandboxLimits;
  const start = { code: 'await (async () => {})()', language: 2, seed: '0'.repeat(32), at: 0, limits } as const;
  (await Sandbox.open(start)).advance([]);
  return threadId;
}

/** Takes one script as far as its steps lead. Returns nothing if its sandbox is not here. */
async function advance({ run, start, steps, forget }: Task): Promise<Report | undefined> {
  for (const ended of forget) sandboxes.delete(ended);
  const sandbox = start ? await Sandbox.open(start) : sandboxes.get(run);
  if (!sandbox) return undefined;
  sandboxes.delete(run);
  const report = sandbox.advance(steps);
  if (report.end) return report;

  let bytes = sandbox.bytes;
  for (const [other, held] of [...sandboxes].reverse()) {
    bytes += held.bytes;
    if (bytes > MAX_HELD_BYTES) sandboxes.delete(other);
  }
  sandboxes.set(run, sandbox);
  return report;
}
