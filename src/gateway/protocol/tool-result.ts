import type { CallToolResult } from '@modelcontextprotocol/client';
import type { CallError, CallOutcome } from '../../contract/outcome.js';
import type { CallOptions } from '../../contract/view.js';
import { CODE } from '../../protocol/codes.js';
import { ERROR_KEY, metaOf, REPLAYED, TRIES } from '../../protocol/meta.js';
import type { Losses } from '../../protocol/repair.js';
import { stringifyJson } from '../../text/exact-json.js';
import { describeLosses } from '../repair/definitions.js';
import { asUncheckedResult, repairResult, withObjectOutput, withText } from '../repair/results.js';
import type { Surface } from '../surface/surface.js';
import type { ClientTraits } from './envelope.js';

export interface AnsweredCall {
  /** As the client knows the tool. */
  name: string;
  /** The client named it in the request itself, and so checks the result against its listed schema. */
  isDirect: boolean;
  client: ClientTraits;
  options: CallOptions;
}

/** What a client is told of a call's outcome. */
export async function toolResultOf(surface: Surface, call: AnsweredCall, outcome: CallOutcome) {
  const { name, client } = call;
  const inClientNames = (text: string) => surface.tools().withListedNames(text, name);
  const losses: Losses = [];
  let result: CallToolResult;
  if (outcome.ok || (outcome.error.code === 'tool-error' && outcome.result)) {
    const linked = surface.withReadableLinks(outcome.result as CallToolResult, name);
    result = repairResult('tools/call', linked, client.version, losses);
  } else {
    const error = explained(outcome.error);
    result = failure({ ...error, message: inClientNames(error.message) });
  }

  if (surface.truncator && name !== surface.truncator.tool.name) result = await surface.truncator.truncate(result);
  if (await missesListedSchema(surface, call, result)) result = asUncheckedResult(result);
  if (client.era === 'legacy') result = withObjectOutput(result, client.version);
  if (outcome.replayed) result = { ...result, _meta: { ...metaOf(result), [REPLAYED]: true } };
  if (outcome.tries) result = { ...result, _meta: { ...metaOf(result), [TRIES]: outcome.tries } };
  if (!outcome.warnings?.length && losses.length === 0) return result;
  const warnings = (outcome.warnings ?? []).map(inClientNames);
  if (losses.length > 0) warnings.push(describeLosses(losses));
  return withText(result, warnings.map((warning) => `Warning: ${warning}`).join('\n'));
}

export function failure({ code, delivery, message }: CallError): CallToolResult {
  return {
    content: [{ type: 'text', text: message }],
    isError: true,
    _meta: { [ERROR_KEY]: { code, delivery } },
  };
}

function missesListedSchema(surface: Surface, call: AnsweredCall, result: CallToolResult): boolean | Promise<boolean> {
  const tool = call.isDirect ? surface.tools().entries.get(call.name) : undefined;
  const schema = tool && surface.outputSchemaOf(tool, call.client.era);
  if (!tool || !schema) return false;
  const value = result.structuredContent;
  if (value === undefined) return !result.isError;
  const checked = call.options.face?.strictlyChecked;
  // The host's own `call` may have changed the result in place.
  const isWrapped = surface.view.call !== surface.internals.original.call;
  if (checked?.schema === schema && checked.output === value && !isWrapped) return checked.isRefused === true;
  return surface.internals.clientWouldRefuse(tool, schema, value, call.options.face?.cancellation?.signal);
}

function explained(error: CallError): CallError {
  // A client that cancels gets no reply, so only a shutdown's cancellation is ever read.
  if (error.code === 'cancelled' || error.code === 'closed') {
    return { ...error, code: 'closed', message: `The gateway is shutting down. ${error.message}` };
  }
  if (error.rpc?.code !== CODE.urlElicitationRequired) return error;
  return { ...error, message: `${error.message}\nIt first needs the user to visit: ${stringifyJson(error.rpc.data)}` };
}
