import type { CallToolResult } from '@modelcontextprotocol/client';
import type { CallOutcome } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { lazy } from '../process/lazy.js';
import { admit, giveUpTurn, inTurn } from './admit.js';
import { runBuiltin } from './builtins.js';
import { Call } from './call.js';
import { conclude, failedOutcome } from './conclude.js';
import type { RouterContext } from './context.js';
import { Failure, Replay } from './failure.js';
import { findTool } from './find.js';
import { refuseHiddenCredential } from './hide-credentials.js';
import { obtainApproval, refuseIfDenied } from './permit.js';
import { endRecord } from './record.js';
import { checkOutput, outcomeOf, repairResult } from './results.js';
import { withRetries } from './retry.js';
import { runAfterHooks, runBeforeHooks } from './run-hooks.js';
import { confirmTool, restartDeadline, send } from './send.js';
import { argumentsToSend, takeServerKey } from './server-key.js';
import { copyArguments, validateArguments } from './validate.js';

const APPROVED_BEFORE = { action: 'allow', reason: 'its first try was approved' } as const;

const loadKeyed = lazy(() => import('./keyed-call.js'));

/** A run's step that ends as `unknown` asks for its key again, at most this often, if its tool has a way to resolve it. */
const ASKS_AGAIN = 3;

/**
 * The steps of every tool call. A step that has nothing to wait for returns no promise, and one that ends the call
 * throws. `own` is a face's tool, which is in no registry and never needs approval.
 */
export async function routeCall(
  context: RouterContext,
  call: Call,
  own?: ToolEntry,
  asksLeft = ASKS_AGAIN,
): Promise<CallOutcome> {
  const { directory, hooks } = context;
  let outcome: CallOutcome;
  const given = call.args;
  try {
    const { settings, callable } = admit(context, call, own);
    // A face's own tool may wait for other calls, and must not hold their slots.
    const lane = own || hasUnknownName(call, callable) ? undefined : context.lanes.admit(call, settings);
    let tool: ToolEntry;
    let reply: unknown;
    try {
      const size = copyArguments(call);
      const { key } = call.options;
      if (key !== undefined) await (await loadKeyed()).openKey(context, call, key, own);
      const { keyed } = call;
      tool = callable ?? (await withRetries(context, call, () => findTool(context, call)));
      const { permissions } = directory;
      refuseIfDenied(call, tool, own ? permissions.decideOwn(tool) : permissions.decide(tool), own !== undefined);

      // A call that takes up a task sends no arguments, and its hooks have run.
      if (!call.task) {
        const keyArgument = call.toolSettings?.keyArgument;
        if (keyArgument !== undefined) takeServerKey(call, tool, keyArgument);
        const validating = validateArguments(context, call, tool, size);
        if (validating) await validating;
        if (!own) refuseHiddenCredential(context, call);
        if (keyed && (hooks.before.length > 0 || call.decision?.action === 'ask')) await keyed.reserve();
        if (hooks.before.length > 0) await runBeforeHooks(context, call, tool);
      }
      if (keyed?.wasApproved && call.decision?.action === 'ask') call.decision = APPROVED_BEFORE;
      if (call.decision?.action === 'ask') await obtainApproval(context, call, tool, settings);

      const sendInTurn = () => inTurn(context, call, lane, () => dispatch(context, call, tool, own !== undefined));
      reply = await (keyed ? keyed.send(sendInTurn, () => giveUpTurn(context, call, lane)) : sendInTurn());
    } finally {
      // Before the hooks, which may want to call the same server.
      lane?.leave(call);
      context.rateLimits.leave(call);
    }
    const delivered = deliver(context, call, call.tool ?? tool, reply);
    outcome = delivered instanceof Promise ? await delivered : delivered;
  } catch (thrown) {
    outcome = thrown instanceof Replay ? thrown.outcome : failedOutcome(context, call, thrown);
  }
  if (call.permit && !outcome.ok && outcome.error.delivery === 'not-sent') await call.permit.putBack?.(outcome.error);
  if (call.keyed) {
    const stored = call.keyed.end(outcome);
    if (outcome.ok && !call.mask) call.face.onSuccess?.(outcome);
    await stored;
  } else if (call.recorded || !outcome.ok) endRecord(context, call, outcome);
  const concluded = conclude(context, call, outcome);
  const callId = resolvableStepOf(call, concluded);
  if (callId === undefined || asksLeft === 0) return concluded;
  if (!call.keyed) return (await context.ledger.outcomeByVerify(callId)) ?? concluded;
  return routeCall(context, new Call(call.name, given, call.options, call.caller), own, asksLeft - 1);
}

/** Such a call is refused at once, so it must not take a place from the built-ins. One with a key waits for the store first. */
function hasUnknownName(call: Call, callable: ToolEntry | undefined): boolean {
  return call.server === null && !callable && call.options.key === undefined;
}

/** The id of a run's call that has just ended as `unknown`, if its tool has a way to resolve it. */
function resolvableStepOf(call: Call, outcome: CallOutcome): string | undefined {
  if (outcome.ok || !call.recorded || call.run === undefined) return undefined;
  const isGivenUp = call.interrupted && call.interruption !== 'timeout';
  const hasWay = call.serverKey !== undefined || call.toolSettings?.verify !== undefined;
  return hasWay && !isGivenUp ? outcome.error.callId : undefined;
}

function dispatch(context: RouterContext, call: Call, tool: ToolEntry, isOwn: boolean): Promise<unknown> {
  if (tool.server !== null) {
    return send(context, call, 'tools/call', {
      ...call.face.params,
      name: tool.definition.name,
      arguments: argumentsToSend(call),
    });
  }
  if (!isOwn) confirmTool(context, call, tool);
  restartDeadline(context, call);
  return runBuiltin(context, call, tool, isOwn);
}

export function deliver(
  context: RouterContext,
  call: Call,
  tool: ToolEntry,
  reply: unknown,
): CallOutcome | Promise<CallOutcome> {
  call.delivery = 'answered';
  if (call.isInterim) return { ok: true, result: reply as CallToolResult };
  const result = repairResult(reply);
  if (!result) throw new Failure('malformed-result', 'answered', `The reply to ${call.name} is not a tool result.`);
  const isReviewed = tool.definition.outputSchema || context.hooks.after.length > 0;
  return isReviewed ? review(context, call, tool, result) : outcomeOf(call, result);
}

async function review(context: RouterContext, call: Call, tool: ToolEntry, result: CallToolResult) {
  await checkOutput(context, call, tool, result);
  return outcomeOf(call, await runAfterHooks(context, call, tool, result));
}
