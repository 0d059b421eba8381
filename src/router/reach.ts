import { isConnected } from '../contract/health.js';
import type { Slice } from '../registry/slice.js';
import type { Call } from './call.js';
import type { RouterContext } from './context.js';
import { refusal, serverDown } from './failure.js';

const REFRESHES_AWAITED = 2;

/** The call's server at this moment, or its caller's instance of that. */
export function sliceOf({ directory }: RouterContext, { server, caller }: Call): Slice | undefined {
  return server === null ? undefined : directory.slice(server, caller.id);
}

/** Wakes the server or brings its next attempt forward, and waits for that one attempt. Returns it once it is open. */
export async function reachServer(context: RouterContext, call: Call): Promise<Slice> {
  // A call made from an event's subscriber must let the machine finish its step.
  await undefined;
  let slice = sliceOf(context, call);
  while (slice?.phase !== 'open') {
    if (!slice)
      throw refusal('unavailable', `The server "${call.server}" was removed from the config.`, 'Go on without it.');
    const obstacle = slice.connection.demand(call.caller.id);
    if (obstacle) throw refusal('overloaded', obstacle);
    const awaited = sliceOf(context, call);
    // If a server stays down after it was asked to start, the call does not wait for another attempt.
    if (awaited?.phase === 'down') throw serverDown(awaited);
    // Waiting for a silent server does not count as an attempt. If the server is then replaced, the call waits for that
    // too.
    const wasSilent = isConnected(awaited?.status.state);
    const reached = await context.waiting.until(call, `the server "${call.server}" to be ready`, () => {
      const now = sliceOf(context, call);
      const isReplaced = now?.connection !== awaited?.connection;
      return now?.phase === 'pending' && !isReplaced ? undefined : { slice: now, isReplaced };
    });
    // A reload stops a caller's instance on the way to replacing it. If the server is disabled, the next round says so.
    const hasFailed = reached.slice?.phase === 'down' && !['idle', 'stopped'].includes(reached.slice.status.state);
    if (hasFailed && !wasSilent && !reached.isReplaced) throw serverDown(reached.slice as Slice);
    slice = sliceOf(context, call);
  }
  return slice;
}

/** Has the server's lists read again now, and waits for them. */
export async function awaitLists(context: RouterContext, call: Call, maxWaitMs?: number): Promise<void> {
  const slice = () => sliceOf(context, call);
  const dueAt = maxWaitMs && performance.now() + maxWaitMs;
  // A refresh that is under way may have begun before the change, so a second may be needed.
  const rounds = slice()?.status.state === 'refreshing' ? REFRESHES_AWAITED : 1;
  for (let round = 0; round < rounds && (round === 0 || slice()?.outdated); round++) {
    slice()?.connection.listNow();
    const isListed = () => (slice()?.status.state === 'refreshing' ? undefined : true);
    const msLeft = dueAt && Math.max(dueAt - performance.now(), 0);
    await context.waiting.until(call, `the server "${call.server}" to list its tools`, isListed, msLeft);
  }
}
