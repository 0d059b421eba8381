import type { FaceOptions } from '../../contract/internals.js';
import { isObject } from '../../text/json.js';
import { shorten } from '../../text/printable.js';
import type { ListKind, Surface } from '../surface/surface.js';
import { callTool } from './call-tool.js';
import type { Exchange } from './exchange.js';
import { CODE, type Fields, invalidParams, RpcError, textParam } from './rpc.js';
import { type Era, META } from './versions.js';

/** Sends a client's request to the server that it is for. `options.params` holds what passes through untouched. */
type Forward = (surface: Surface, params: Fields, options: FaceOptions, era: Era) => Promise<Fields>;

export const FORWARDED = new Map<string, Forward>([
  ['tools/call', callTool],
  ['prompts/get', getPrompt],
  ['resources/read', readResource],
  ['completion/complete', complete],
]);

export const LISTED = new Map<string, ListKind>([
  ['tools/list', 'tools'],
  ['prompts/list', 'prompts'],
  ['resources/list', 'resources'],
  ['resources/templates/list', 'resourceTemplates'],
]);

export async function list(surface: Surface, kind: ListKind, { cursor }: Fields, era: Era): Promise<Fields> {
  if (cursor) throw invalidParams('This cursor is not from here: every list comes in one page.');
  await surface.started();
  return { [kind]: surface.list(kind, era) };
}

export const unknownMethod = (method: string) =>
  new RpcError(CODE.methodNotFound, `Method not found: ${shorten(method, 100)}`);

/** A request's params without those that are between the client and the gateway alone. */
export function passedParams({ params, meta }: Exchange): Fields {
  const { name: _name, arguments: _args, task: _task, requestState: _state, _meta, ...passed } = params;
  for (const key in meta) {
    if (OWN_META.has(key)) continue;
    passed._meta = Object.fromEntries(Object.entries(meta).filter(([name]) => !OWN_META.has(name)));
    break;
  }
  return passed;
}

const OWN_META = new Set(['progressToken', META.version, META.clientInfo, META.capabilities, META.logLevel]);

async function getPrompt(surface: Surface, params: Fields, options: FaceOptions): Promise<Fields> {
  const { server, name } = await surface.findPrompt(textParam(params, 'name'));
  return request(surface, server, 'prompts/get', { name, arguments: params.arguments }, options);
}

async function readResource(surface: Surface, params: Fields, options: FaceOptions): Promise<Fields> {
  const { server, uri, spell } = await surface.findResource(textParam(params, 'uri'));
  const result = await request(surface, server, 'resources/read', { uri }, options);
  if (uri === params.uri || !Array.isArray(result.contents)) return result;
  return { ...result, contents: result.contents.map((content) => ({ ...content, uri: spell(content?.uri ?? uri) })) };
}

async function complete(surface: Surface, { ref }: Fields, options: FaceOptions): Promise<Fields> {
  if (!isObject(ref)) throw invalidParams('"ref" must be an object.');
  const key = ref.type === 'ref/prompt' ? 'name' : 'uri';
  const shown = textParam(ref, key);
  const found = key === 'name' ? await surface.findPrompt(shown) : await surface.findResource(shown);
  const own = { ...ref, [key]: 'name' in found ? found.name : found.uri };
  return request(surface, found.server, 'completion/complete', { ref: own }, options).catch((error) => {
    // The gateway advertises completions for every server, also for one that has none.
    if (error.code === CODE.methodNotFound) return { completion: { values: [] } };
    throw error;
  });
}

async function request(surface: Surface, server: string, method: string, own: Fields, options: FaceOptions) {
  const { params, ...rest } = options;
  const outcome = await surface.internals.request(server, method, { ...params, ...own }, rest);
  if (outcome.ok) return outcome.result;
  const { rpc, code, delivery, message } = outcome.error;
  throw rpc ? RpcError.from(rpc) : new RpcError(CODE.internal, message, { code, delivery });
}
