import { setTimeout as sleep } from 'node:timers/promises';
import { isObject } from '../text/json.js';
import { type Errand, within } from './errand.js';
import type { Exchange } from './exchange.js';
import type { Reply } from './reply.js';
import type { Params } from './transport.js';

const POLL_MS = { least: 50, usual: 1000, most: 5000 };
const CANCEL_MS = 5000;

/** Follows a tool that only runs as a task (2025-11-25) to its result. A new status counts as progress. */
export async function runAsTask(exchange: Exchange, params: Params, errand: Errand): Promise<Reply> {
  const created = await exchange.request('tools/call', { ...params, task: {} }, errand);
  let task = isObject(created.result) ? created.result.task : undefined;
  if (!isObject(task)) return created;
  errand.begun = true;
  const { taskId } = task;

  let steps = 0;
  while (isObject(task) && task.status === 'working' && !errand.interrupted) {
    const { statusMessage, pollInterval } = task;
    const waitMs = typeof pollInterval === 'number' ? pollInterval : POLL_MS.usual;
    const { signal } = errand;
    await sleep(Math.min(Math.max(waitMs, POLL_MS.least), POLL_MS.most), undefined, { signal }).catch(() => {});
    task = (await exchange.request('tasks/get', { taskId }, errand)).result;
    if (isObject(task) && typeof task.statusMessage === 'string' && task.statusMessage !== statusMessage) {
      errand.progress({ progress: ++steps, message: task.statusMessage });
    }
  }
  // This waits for the end, and carries the server's questions if the task needs input.
  const reply = await exchange.request('tasks/result', { taskId }, errand);
  if (errand.interrupted) void within(CANCEL_MS, (waiter) => exchange.request('tasks/cancel', { taskId }, waiter));
  return reply;
}
