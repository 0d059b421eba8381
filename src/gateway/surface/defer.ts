import { SEARCH_TOOL } from '../../builtins/search.js';
import type { ResolvedConfig } from '../../config/spec.js';
import type { CallError } from '../../contract/outcome.js';
import type { ToolEntry } from '../../contract/registry.js';
import { isObject } from '../../text/json.js';

export const CALL_TOOL = 'call_tool';

const CALL_TOOL_DEFINITION = {
  name: CALL_TOOL,
  description: `Calls a tool that ${SEARCH_TOOL} found.`,
  inputSchema: {
    type: 'object',
    properties: {
      name: { type: 'string', description: "The tool's name, exactly as the search gave it." },
      arguments: { type: 'object', additionalProperties: true, description: "As the tool's input schema asks." },
    },
    required: ['name'],
  },
};

/** The call tool, and the tools that the config wants offered from the start. */
export function deferredTools(entries: [string, ToolEntry][], { servers }: ResolvedConfig) {
  const alwaysLoad = new Map(servers.map((spec) => [spec.name, spec.alwaysLoad]));
  const kept = entries.filter(([, { server, definition }]) => {
    const wanted = server !== null && alwaysLoad.get(server);
    return Array.isArray(wanted) ? wanted.includes(definition.name) : wanted;
  });
  return { extra: [CALL_TOOL_DEFINITION], kept };
}

/** The call that the call tool stands for. It takes the pipeline as that call, so its own rules decide. */
export function unwrapCall(args: unknown): { name: string; args: unknown } | CallError {
  if (isObject(args) && typeof args.name === 'string') return { name: args.name, args: parsed(args.arguments ?? {}) };
  const message = `${CALL_TOOL} needs "name", the name of a tool from ${SEARCH_TOOL}. Nothing was run.`;
  return { code: 'invalid-arguments', delivery: 'not-sent', message };
}

/** Models often send an open object as a string. The router explains any that is not JSON. */
function parsed(args: unknown): unknown {
  try {
    return typeof args === 'string' ? JSON.parse(args) : args;
  } catch {
    return args;
  }
}
