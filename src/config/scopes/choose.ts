import { basename } from 'node:path';
import { serverLabel } from '../../text/names.js';
import { type BuiltEntry, buildEntry, unusableEntry } from '../build-entry.js';
import type { Context, WrittenServer } from '../context.js';
import { textsIn } from '../dialects/draft.js';
import type { ServerOrigin } from '../origin.js';
import type { Approvals, Pending } from './approvals.js';
import { describePending, originOf } from './describe.js';
import type { Layer } from './layer.js';
import { refusalOf } from './server-lists.js';

export interface Chosen extends BuiltEntry {
  origin: ServerOrigin;
}

interface Policy {
  layers: Layer[];
  approvals: Approvals;
  exclusive?: string;
}

/** Picks the entry for each name, from servers given highest first. `rows` also has those that could not take part. */
export function chooseServers(servers: WrittenServer[], policy: Policy, context: Context) {
  const switches = claudeSwitches(policy.layers);
  const chosen = new Map<string, Chosen>();
  const waiting: Chosen[] = [];
  const rows: ServerOrigin[] = [];
  for (const written of servers) {
    const { name, source } = written;
    const winner = chosen.get(name)?.origin;
    if (winner) {
      winner.shadowed = [...(winner.shadowed ?? []), { scope: source.scope, source: source.path }];
      continue;
    }
    const server = { ...written, disabled: written.disabled || switches.disables(written) };
    const origin = originOf(server);
    rows.push(origin);
    if (policy.exclusive && source.scope !== 'managed') {
      origin.problem = `It is blocked, because only the managed servers of ${policy.exclusive} may run.`;
      if (!origin.disabled) context.warn(`Server "${name}" in ${source.path}: ${origin.problem}`);
      continue;
    }
    const pending =
      source.needsApproval && !switches.approves(server) ? pendingOf(server, origin, policy.approvals) : undefined;
    if (pending && !pending.quiet) origin.problem = describePending(pending);
    if (pending && (pending.quiet || pending.earlier === undefined)) {
      waiting.push({
        ...(origin.problem ? unusableEntry(server, origin.problem) : { entry: { disabled: true } }),
        origin,
      });
      continue;
    }
    const built = admit(pending ? { ...server, written: pending.earlier } : server, policy.layers, context);
    if (built.problem) origin.problem = [built.problem, origin.problem].filter(Boolean).join(' ');
    chosen.set(name, { ...built, origin });
  }

  // An unapproved entry is there to be reported, but only where it takes nothing from another.
  const labels = new Set([...chosen.keys()].map(serverLabel));
  for (const entry of waiting) {
    const label = serverLabel(entry.origin.name);
    if (!labels.has(label)) chosen.set(entry.origin.name, entry);
    labels.add(label);
  }
  return { chosen, rows };
}

function pendingOf(server: WrittenServer, { disabled }: ServerOrigin, approvals: Approvals): Pending | undefined {
  const request: Pending = { kind: 'server', name: server.name, file: server.source.path, content: server.written };
  if (approvals.covers(request)) return undefined;
  const pending = { ...request, earlier: approvals.earlier(request), quiet: disabled };
  if (!server.disabled) approvals.pending.push(pending);
  return pending;
}

function admit(server: WrittenServer, layers: Layer[], context: Context): BuiltEntry {
  if (originOf(server).disabled) return { entry: { disabled: true } };
  const built = buildEntry(server, context);
  if (built.problem) return built;
  const refusal = layers.map(({ lists }) => lists && refusalOf(lists, server.name, built.entry)).find(Boolean);
  if (refusal) context.warn(`Server "${server.name}" in ${server.source.path}: ${refusal}`);
  return refusal ? unusableEntry(server, refusal) : built;
}

/** What the person told Claude Code. Any file may switch a server off, but a project cannot approve its own. */
function claudeSwitches(layers: Layer[]) {
  const trusted = layers.filter(({ source }) => !source.needsApproval);
  const names = (from: Layer[], key: string) => new Set(from.flatMap(({ data }) => textsIn(data[key])));
  const enabled = names(trusted, 'enabledMcpjsonServers');
  const refused = names(layers, 'disabledMcpjsonServers');
  const switchedOff = names(trusted, 'disabledMcpServers');
  const enablesAll = trusted.map(({ data }) => data.enableAllProjectMcpServers).find((value) => value !== undefined);
  const isInMcpJson = ({ source }: WrittenServer) =>
    source.scope === 'project' && basename(source.path) === '.mcp.json';
  return {
    approves: (server: WrittenServer) => isInMcpJson(server) && (enablesAll === true || enabled.has(server.name)),
    disables: (server: WrittenServer) =>
      (isInMcpJson(server) && refused.has(server.name)) ||
      (server.source.scope !== 'managed' && switchedOff.has(server.name)),
  };
}
