import type { Settings } from '../config/spec.js';
import type { ToolEntry } from '../contract/registry.js';
import { type Call, INTERRUPTED } from './call.js';
import type { RouterContext } from './context.js';
import { maskFor } from './hide-credentials.js';
import type { Lane } from './lanes.js';
import { withRetries } from './retry.js';

export interface Admission {
  settings: Settings;
  /** The tool, if it can be called without waiting for its server. */
  callable: ToolEntry | undefined;
}

/** Finds a call's server, counts it as running and starts its deadline. */
export function admit(context: RouterContext, call: Call, own: ToolEntry | undefined): Admission {
  const { directory } = context;
  const slice = own ? undefined : directory.serverOf(call.name, call.caller.id);
  const listed = own ?? directory.find(call.name, slice);
  const settings = slice?.spec.settings ?? context.defaults;
  call.mask = maskFor(context, call);
  call.spec = slice?.spec;
  call.server = slice?.spec.name ?? null;
  context.running.add(call);
  if (call.interrupted) throw INTERRUPTED;

  if (slice) call.presumedTool = listed?.definition.name ?? call.name.slice(slice.prefix.length);
  call.startDeadline(settings);
  return { settings, callable: !slice || slice.phase === 'open' ? listed : undefined };
}

/** Sends a call once it has its turn under the rate limits and a slot in its lane. Each further try waits for both anew. */
export function inTurn(context: RouterContext, call: Call, lane: Lane | undefined, send: () => Promise<unknown>) {
  return withRetries(context, call, () => takeTurnAndSlot(context, call, lane)?.then(send) ?? send(), lane);
}

export function giveUpTurn({ rateLimits }: RouterContext, call: Call, lane: Lane | undefined): void {
  rateLimits.leave(call);
  lane?.giveUpSlot(call);
}

/** Returns a promise only if the call has to wait. */
function takeTurnAndSlot({ rateLimits }: RouterContext, call: Call, lane: Lane | undefined): Promise<void> | undefined {
  // Instances share the turns, so a call that waits for a busy one must not hold a turn meanwhile.
  if (call.instance !== undefined)
    return lane?.takeSlot(call)?.then(() => rateLimits.takeTurn(call)) ?? rateLimits.takeTurn(call);
  return rateLimits.takeTurn(call)?.then(() => lane?.takeSlot(call)) ?? lane?.takeSlot(call);
}
