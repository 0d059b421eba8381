import type { CallToolResult } from '@modelcontextprotocol/client';
import type { CommandHook, ResolvedConfig } from '../config/spec.js';
import type { Arguments, Hook, HookCall, Hooks } from '../contract/options.js';
import type { ToolEntry } from '../contract/registry.js';
import { callableName } from '../text/names.js';
import { restricts } from './permissions.js';
import { parseRule } from './rules.js';

export interface HookAnswer {
  block?: string;
  /** Why a person must approve this call. */
  ask?: string;
  args?: Arguments;
  result?: CallToolResult;
}

export interface ActiveHook {
  applies(tool: ToolEntry): boolean;
  timeoutMs?: number;
  run(call: HookCall & { result?: CallToolResult }): unknown;
}

export type HookLists = Record<'before' | 'after', ActiveHook[]>;

/** The host's functions, then the config's commands. */
export function hookListsOf(functions: Hooks = {}, commands: ResolvedConfig['hooks']): HookLists {
  const listOf = (when: 'before' | 'after') => [
    ...(functions[when] ?? []).map((hook) => fromFunction(hook as Hook<never, never>)),
    ...commands[when].map((hook) => fromCommand(hook, when)),
  ];
  return { before: listOf('before'), after: listOf('after') };
}

function fromFunction(hook: Hook<never, never>): ActiveHook {
  const rules = [hook.match ?? '*'].flat().map((text) => parseRule(text, 'wide'));
  return {
    applies: remembered((tool) => rules.some((rule) => restricts(rule, tool))),
    timeoutMs: hook.timeoutMs,
    run: (call) => hook.run(call as never),
  };
}

function fromCommand(hook: CommandHook, when: 'before' | 'after'): ActiveHook {
  const matcher = hook.matcher ?? '*';
  const rules = matcher.split(/[|,]/).map((text) => parseRule(text, 'wide'));
  const expression = /^[\w\s|,*-]*$/.test(matcher) ? undefined : expressionOf(matcher);
  const namesOf = ({ name, server, definition }: ToolEntry) =>
    server === null
      ? [name, definition.name]
      : [name, callableName(server, definition.name), `mcp__${server}__${definition.name}`];
  return {
    applies: remembered(
      (tool) => rules.some((rule) => restricts(rule, tool)) || namesOf(tool).some((name) => expression?.test(name)),
    ),
    timeoutMs: hook.timeoutMs,
    run: async (call) => (await import('./hook-command.js')).runHookCommand(hook, when, call),
  };
}

/** A guard with a broken matcher sees every call rather than none. */
function expressionOf(matcher: string): RegExp {
  try {
    return new RegExp(matcher);
  } catch {
    return /^/;
  }
}

function remembered(applies: (tool: ToolEntry) => boolean): (tool: ToolEntry) => boolean {
  const known = new WeakMap<ToolEntry, boolean>();
  return (tool) => {
    if (!known.has(tool)) known.set(tool, applies(tool));
    return known.get(tool) as boolean;
  };
}
