import type { ToolEntry } from '../contract/registry.js';
import type { ViewRules } from '../contract/runtime.js';
import { restricts, restrictsOwn } from './permissions.js';
import { parseRule, type Rule, ruleProblem } from './rules.js';

/** What a view lets through. Permissions apply on top, so it can widen nothing. */
export interface Scope {
  hasTool(tool: ToolEntry): boolean;
  /** For a face's own tool, which no `allow` list has to name. */
  hasOwn(tool: ToolEntry): boolean;
  /** Whether some tool of this server could be in it. */
  touches(server: string): boolean;
  /** Whether the server's prompts and resources are in it. */
  hasWhole(server: string): boolean;
}

export const EVERYTHING: Scope = { hasTool: () => true, hasOwn: () => true, touches: () => true, hasWhole: () => true };

/** `aliasesOf` gives the host's names that lead to a server. */
export function narrow(parent: Scope, rules: ViewRules, aliasesOf: (server: string) => string[]): Scope {
  for (const key of ['allow', 'deny'] as const) {
    if (!Array.isArray(rules[key] ?? [])) throw new TypeError(`The view's "${key}" must be a list of rules.`);
  }
  for (const text of [...(rules.allow ?? []), ...(rules.deny ?? [])]) {
    const problem = ruleProblem(text);
    if (problem) throw new TypeError(`The view's rule "${text}" is malformed: ${problem}.`);
  }
  const allow = rules.allow?.map((text) => parseRule(text, 'narrow'));
  const deny = (rules.deny ?? []).map((text) => parseRule(text, 'wide'));
  const allows = (applies: (rule: Rule) => boolean) => allow?.some(applies) ?? true;
  const deniesWhole = (server: string) => deny.some((rule) => rule.matches({ server }));
  const decided = new WeakMap<ToolEntry, boolean>();

  function decide(tool: ToolEntry): boolean {
    const provenance = { server: tool.server, tool: tool.definition.name };
    // An alias is let in by its exact name too. A wildcard goes by provenance alone.
    const isAllowed = allows((rule) => rule.matches(provenance) || (rule.text === tool.name && isHostName(tool)));
    return isAllowed && !deny.some((rule) => restricts(rule, tool)) && parent.hasTool(tool);
  }
  const isHostName = ({ name, server }: ToolEntry) => server === null || aliasesOf(server).includes(name);

  return {
    hasTool(tool) {
      if (!decided.has(tool)) decided.set(tool, decide(tool));
      return decided.get(tool) as boolean;
    },
    hasOwn: (tool) => !deny.some((rule) => restrictsOwn(rule, tool)) && parent.hasOwn(tool),
    touches: (server) =>
      allows((rule) => rule.concerns(server) || aliasesOf(server).includes(rule.text)) &&
      !deniesWhole(server) &&
      parent.touches(server),
    hasWhole: (server) => allows((rule) => rule.matches({ server })) && !deniesWhole(server) && parent.hasWhole(server),
  };
}
