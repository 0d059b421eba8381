import type { CompleteRequestParams } from '@modelcontextprotocol/client';
import type { Outcome } from '../../contract/outcome.js';
import type { CallOptions } from '../../contract/view.js';
import { APPS_EXTENSION } from '../../protocol/apps.js';
import { CODE } from '../../protocol/codes.js';
import { EVENTS_EXTENSION, SKILLS_EXTENSION } from '../../protocol/extensions.js';
import type { Params } from '../../protocol/messages.js';
import { CALL_KEY, META, metaOf } from '../../protocol/meta.js';
import type { Losses } from '../../protocol/repair.js';
import { type Era, GATEWAY_CAPABILITIES } from '../../protocol/versions.js';
import { isObject } from '../../text/json.js';
import { shorten } from '../../text/printable.js';
import { SMALL_BYTES } from '../budget.js';
import { describeLosses } from '../repair/definitions.js';
import { type ResultMethod, repairResult } from '../repair/results.js';
import type { CoreList, Surface } from '../surface/surface.js';
import { callTool } from './call-tool.js';
import type { ClientTraits } from './envelope.js';
import { argumentsIn, invalidParams, RpcError, refuseCursor, textParam } from './errors.js';
import type { ClientExchange } from './exchange.js';
import { getSkill, listSkills, readDirectory } from './skills.js';

/** Sends a client's request to the server that it is for. The face's `params` hold what passes through untouched. */
type Forward = (surface: Surface, params: Params, options: CallOptions, client: ClientTraits) => Promise<Params>;

const STATELESS_CAPABILITIES = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };
/** Where a result that has no text to end with carries its warnings. */
const WARNINGS_KEY = 'signalbox/warnings';

/** `experimental` is what one client's session adds. */
export function capabilitiesOf(surface: Surface, era: Era, { canNotify = true, experimental = {} } = {}): Params {
  const { hub, view, server } = surface;
  const own = server === undefined ? undefined : view.snapshot().servers[server]?.capabilities?.extensions;
  const apps = own?.[APPS_EXTENSION];
  return {
    ...(canNotify ? GATEWAY_CAPABILITIES : STATELESS_CAPABILITIES),
    experimental: { ...hub.circles.capability.experimental, ...experimental },
    extensions: {
      [APPS_EXTENSION]: isObject(apps) ? apps : {},
      // Discovery does not wait for servers, so it promises what any of them might offer.
      ...(era === 'modern' && { [EVENTS_EXTENSION]: {} }),
      ...((era === 'modern' || surface.serversWith(SKILLS_EXTENSION).length > 0) && {
        [SKILLS_EXTENSION]: { directoryRead: true },
      }),
    },
  };
}

export const FORWARDED = new Map<string, Forward>([
  ['tools/call', afterRoots(callTool)],
  ['prompts/get', afterRoots(getPrompt)],
  ['resources/read', afterRoots(readResource)],
  ['completion/complete', afterRoots(complete)],
  ['skills/list', afterRoots(listSkills)],
  ['skills/get', afterRoots(getSkill)],
  ['resources/directory/read', afterRoots(readDirectory)],
]);

function afterRoots(forward: Forward): Forward {
  return (surface, params, options, client) =>
    surface.attached
      ?.beforeRequest(options.face?.caller?.responder)
      ?.then(() => forward(surface, params, options, client)) ?? forward(surface, params, options, client);
}

export const LISTED = new Map<string, CoreList>([
  ['tools/list', 'tools'],
  ['prompts/list', 'prompts'],
  ['resources/list', 'resources'],
  ['resources/templates/list', 'resourceTemplates'],
]);

export async function list(surface: Surface, kind: CoreList, params: Params, client: ClientTraits): Promise<Params> {
  refuseCursor(params);
  await surface.started();
  if (kind === 'tools') await surface.prepareTools();
  const listed = surface.list(kind, client);
  if (listed.bytes.length > SMALL_BYTES) await surface.budget.slowWork.pace();
  return { [kind]: listed };
}

export const unknownMethod = (method: string) =>
  new RpcError(CODE.methodNotFound, `Method not found: ${shorten(method, 100)}`);

/** A request's params without those that are between the client and the gateway alone. */
export function passedParams({ params, meta }: ClientExchange): Params {
  const { name: _name, arguments: _args, task: _task, requestState: _state, _meta, ...passed } = params;
  for (const key in meta) {
    if (OWN_META.has(key)) continue;
    passed._meta = Object.fromEntries(Object.entries(meta).filter(([name]) => !OWN_META.has(name)));
    break;
  }
  return passed;
}

const OWN_META = new Set(['progressToken', META.version, META.clientInfo, META.capabilities, META.logLevel, CALL_KEY]);

async function getPrompt(
  surface: Surface,
  params: Params,
  options: CallOptions,
  client: ClientTraits,
): Promise<Params> {
  const { server, name } = await surface.findPrompt(textParam(params, 'name'));
  const args = argumentsIn(params) as Record<string, string> | undefined;
  return resultOf(
    'prompts/get',
    await surface.view.getPrompt(server, name, args, surface.withRoute(server, options)),
    client,
  );
}

async function readResource(
  surface: Surface,
  params: Params,
  options: CallOptions,
  client: ClientTraits,
): Promise<Params> {
  const { server, uri, showUri } = await surface.findResource(textParam(params, 'uri'));
  const outcome: Outcome<Params> = await surface.view.readResource(server, uri, surface.withRoute(server, options));
  if (!outcome.ok || !Array.isArray(outcome.result.contents)) return resultOf('resources/read', outcome, client);
  const contents = outcome.result.contents.map((content) => ({
    ...content,
    uri: showUri(typeof content?.uri === 'string' ? content.uri : uri),
  }));
  return resultOf('resources/read', { ...outcome, result: { ...outcome.result, contents } }, client);
}

async function complete(
  surface: Surface,
  { ref, argument, context }: Params,
  options: CallOptions,
  client: ClientTraits,
): Promise<Params> {
  if (!isObject(ref)) throw invalidParams('"ref" must be an object.');
  const key = ref.type === 'ref/prompt' ? 'name' : 'uri';
  const shown = textParam(ref, key);
  const found = key === 'name' ? await surface.findPrompt(shown) : await surface.findResource(shown);
  const own = { ref: { ...ref, [key]: 'name' in found ? found.name : found.uri }, argument, context };
  const { server } = found;
  const outcome = await surface.view.complete(server, own as CompleteRequestParams, surface.withRoute(server, options));
  // The gateway advertises completions for every server, also for one that has none.
  if (!outcome.ok && outcome.error.rpc?.code === CODE.methodNotFound) return { completion: { values: [] } };
  return resultOf('completion/complete', outcome, client);
}

function resultOf(method: ResultMethod, outcome: Outcome<Params>, { era, version }: ClientTraits): Params {
  if (!outcome.ok) throw RpcError.fromFailure(outcome.error);
  if (era === 'modern' && outcome.result.resultType === 'input_required') return outcome.result;
  const losses: Losses = [];
  const result = repairResult(method, outcome.result, version, losses);
  const warnings = [...(outcome.warnings ?? []), ...(losses.length > 0 ? [describeLosses(losses)] : [])];
  return warnings.length > 0 ? { ...result, _meta: { ...metaOf(result), [WARNINGS_KEY]: warnings } } : result;
}
