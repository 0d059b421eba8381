import type { Explanation } from '../contract/internals.js';
import type { ToolEntry } from '../contract/registry.js';
import type { Params } from '../mcp/transport.js';
import type { Call } from './call.js';
import type { RouterContext } from './context.js';
import { faultFailure, refusal, serverError } from './failure.js';
import { heldTool } from './find.js';
import { refuseIfDenied } from './permit.js';
import { awaitLists, openLink, reachServer } from './reach.js';

const LISTING_PATIENCE_MS = 2000;

/** Sends a request and gives its result. It is sent again, once, only if it provably did not run. */
export async function send(context: RouterContext, call: Call, method: string, params: Params): Promise<unknown> {
  const server = call.server as string;
  const tool = method === 'tools/call' ? call.tool : undefined;
  for (let isResent = false; ; isResent = true) {
    let link = openLink(context, server);
    while (!link) {
      await reachServer(context, call, server);
      link = openLink(context, server);
    }
    if (call.hasWaited || isResent) {
      if (tool) confirmTool(context, call, tool);
      else confirmServer(context, call, server);
      restartClock(context, call);
    }

    const { toolChanges } = link;
    call.wasSent = true;
    const { result, error, fault } = await link.request(method, params, call, tool?.definition);
    if (fault?.resend && !isResent && !call.begun) continue;
    if (fault) throw faultFailure(call, fault);

    if (context.serverOf(server)?.link === link && context.serverOf(server)?.takeStateLoss()) {
      call.warn(`The server "${server}" has restarted or begun a new session, so its own state from before was lost.`);
    }
    if (link.toolChanges !== toolChanges) await awaitToolsChangedBy(context, call, server);
    if (error) throw serverError(call, error);
    return result;
  }
}

/** The config or the server may have changed while the call waited. */
export function confirmTool(context: RouterContext, call: Call, approved: ToolEntry): void {
  const { directory, permissions } = context.registry;
  const tool = directory.find(call.name);
  if (tool?.fingerprint !== approved.fingerprint || tool.server !== approved.server) {
    throw (
      heldTool(context, call) ?? refusal('tool-changed', `${call.name} was changed or removed while the call waited.`)
    );
  }
  const decision = permissions.decide(tool);
  if (decision.action === 'deny') refuseIfDenied(call, tool, decision);
  refuseIfNowAsked(call, decision);
}

function confirmServer({ registry }: RouterContext, call: Call, server: string): void {
  const decision = registry.permissions.decideServer(server);
  refuseIfNowAsked(call, decision);
  if (decision.action !== 'deny') return;
  call.decision = decision;
  throw refusal('denied', `${call.name} on "${server}" is denied by ${decision.reason}.`);
}

function refuseIfNowAsked(call: Call, decision: Explanation): void {
  if (decision.action === 'ask' && call.ruling?.action === 'allow') {
    throw refusal('tool-changed', `${call.name} has come to need approval while the call waited.`, 'Call it again.');
  }
}

/** Running gets the whole timeout afresh. */
export function restartClock({ registry, defaults }: RouterContext, call: Call): void {
  const spec = call.server === null ? undefined : registry.directory.slice(call.server)?.spec;
  call.startClock(spec?.settings ?? defaults, spec?.tools[call.tool?.definition.name ?? '']?.timeoutMs);
}

/** So that a tool which a call adds is listed when that call returns. The result is in hand, whatever happens here. */
async function awaitToolsChangedBy(context: RouterContext, call: Call, server: string): Promise<void> {
  const slice = context.registry.directory.slice(server);
  if (!slice?.outdated || slice.criesWolf) return;
  const resume = call.pause();
  await awaitLists(context, call, server, LISTING_PATIENCE_MS).catch(() => {});
  resume();
}
