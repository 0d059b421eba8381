import { isObject } from '../../text/json.js';
import { serverLabel } from '../../text/names.js';
import type { Warn } from '../check.js';
import type { WrittenServer } from '../context.js';
import { textsIn } from './draft.js';

type Data = Record<string, unknown>;

/** Gemini switches servers and tools off in settings beside the entries. */
export function withGeminiLimits(data: Data, servers: WrittenServer[]): WrittenServer[] {
  const mcp = isObject(data.mcp) ? data.mcp : {};
  const allowedList = mcp.allowed ?? data.allowMCPServers;
  const allowed = Array.isArray(allowedList) ? new Set(allowedList) : undefined;
  const excluded = new Set(textsIn(mcp.excluded ?? data.excludeMCPServers));
  const tools = textsIn([data.excludeTools, isObject(data.tools) && data.tools.exclude, data['tools.exclude']].flat());
  return servers.map((server) => {
    const prefixes = [`${server.name}__`, `mcp_${server.name}_`];
    const excludeTools = tools.map((tool) => tool.slice(prefixes.find((prefix) => tool.startsWith(prefix))?.length));
    const disabled = excluded.has(server.name) || allowed?.has(server.name) === false || excludeTools.includes('*');
    return { ...server, disabled, excludeTools };
  });
}

/** opencode limits tools by patterns for `<server>_<tool>`, under `tools` and `permission`. */
export function opencodeRules(data: Data, servers: WrittenServer[], warn: Warn): { ask: string[]; deny: string[] } {
  const rules = { ask: [] as string[], deny: [] as string[] };
  const permission = typeof data.permission === 'string' ? { '*': data.permission } : data.permission;
  for (const [pattern, value] of [data.tools, permission].filter(isObject).flatMap((map) => Object.entries(map))) {
    const action = value === false ? 'deny' : value;
    if (action !== 'ask' && action !== 'deny') continue;
    const stem = pattern.replace(/\*$/, '');
    const found = servers.flatMap(({ name }) => {
      const prefix = `${name.replace(/[^\w-]/g, '_')}_`;
      if (pattern.startsWith(prefix)) return [`mcp__${serverLabel(name)}__${pattern.slice(prefix.length)}`];
      return pattern === name || (stem !== pattern && prefix.startsWith(stem)) ? [`mcp__${serverLabel(name)}__*`] : [];
    });
    rules[action].push(...found);
    if (found.length === 0 && /[*?]/.test(stem)) warn(`The pattern "${pattern}" is ignored. Write it as a rule.`);
  }
  if (Array.isArray(data.permissions) || isObject(data.agent)) {
    warn('Limits under "agent", or in a "permissions" list, are ignored. Write them as rules.');
  }
  return rules;
}
