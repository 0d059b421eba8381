import type { CallToolResult } from '@modelcontextprotocol/client';
import type { CallOutcome } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { isObject } from '../text/json.js';
import { runBuiltin } from './builtins.js';
import { type Call, INTERRUPTED } from './call.js';
import { conclude, failedOutcome } from './conclude.js';
import type { RouterContext } from './context.js';
import { Failure } from './failure.js';
import { findTool } from './find.js';
import type { Lane } from './lanes.js';
import { obtainApproval, refuseIfDenied } from './permit.js';
import { checkOutput, outcomeOf, repairResult } from './results.js';
import { runAfterHooks, runBeforeHooks } from './run-hooks.js';
import { confirmTool, restartClock, send } from './send.js';
import { validateArguments } from './validate.js';

/**
 * The way of every tool call. A step that has nothing to wait for gives no promise, and one that ends the call throws.
 * `own` is a face's tool, which is in no registry and never asks.
 */
export async function routeCall(context: RouterContext, call: Call, own?: ToolEntry): Promise<CallOutcome> {
  const { registry, hooks } = context;
  let lane: Lane | undefined;
  let outcome: CallOutcome;
  try {
    const slice = own ? undefined : registry.directory.serverOf(call.name);
    const listed = own ?? registry.directory.find(call.name, slice);
    const settings = slice?.spec.settings ?? context.defaults;
    call.server = slice?.spec.name ?? null;
    context.running.add(call);
    if (call.interrupted) throw INTERRUPTED;
    call.startClock(
      settings,
      slice?.spec.tools[listed?.definition.name ?? call.name.slice(slice.prefix.length)]?.timeoutMs,
    );
    lane = own ? undefined : context.lanes.admit(call.server, settings);

    const tool = listed && (!slice || slice.phase === 'open') ? listed : await findTool(context, call);
    call.server = tool.server;
    refuseIfDenied(call, tool, own ? registry.permissions.decideOwn(tool) : registry.permissions.decide(tool));

    const validating = validateArguments(context, call, tool);
    if (validating) await validating;
    if (hooks.before.length > 0) await runBeforeHooks(context, call, tool);
    if (call.decision?.action === 'ask') await obtainApproval(context, call, tool, settings);

    const queued = lane?.takeSlot(call);
    if (queued) await queued;

    let reply: unknown;
    if (tool.server === null) {
      if (!own) confirmTool(context, call, tool);
      restartClock(context, call);
      reply = await runBuiltin(context, call, tool);
    } else {
      const params = { ...call.options.params, name: tool.definition.name, arguments: call.args };
      reply = await send(context, call, 'tools/call', params);
    }

    // The server is done, and a hook may want to call it.
    lane?.leave(call);
    lane = undefined;

    if (call.peer?.relaysInput && isObject(reply) && reply.resultType === 'input_required') {
      outcome = { ok: true, result: reply as CallToolResult };
    } else {
      let result = repairResult(reply);
      if (!result) throw new Failure('malformed-result', 'answered', `The reply to ${call.name} is not a tool result.`);
      if (tool.definition.outputSchema) await checkOutput(context, call, tool, result);
      if (hooks.after.length > 0) result = await runAfterHooks(context, call, tool, result);
      outcome = outcomeOf(call, result);
    }
  } catch (thrown) {
    outcome = failedOutcome(call, thrown);
  }
  lane?.leave(call);
  return conclude(context, call, outcome);
}
