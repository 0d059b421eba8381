import { isDeepStrictEqual } from 'node:util';
import type { ListKind } from '../../contract/catalogue.js';
import { forEachInSlices } from '../../process/time-slices.js';
import { fingerprintOfFrozen, freeze, haveSameItems, isObject, MAX_DEPTH } from '../../text/json.js';
import { compareNames } from '../../text/names.js';
import { shorten } from '../../text/printable.js';

type Definition = Record<string, unknown>;

const KEYS = {
  tools: 'name',
  prompts: 'name',
  resources: 'uri',
  resourceTemplates: 'uriTemplate',
  events: 'name',
} as const;
const NOUNS = {
  tools: 'tool',
  prompts: 'prompt',
  resources: 'resource',
  resourceTemplates: 'resource template',
  events: 'event type',
};
const REPAIRS: Partial<Record<ListKind, typeof repairTool>> = { tools: repairTool, events: repairEventType };
const MAX_WARNINGS = 20;

/**
 * The usable items of a list, frozen and sorted, with a reason for each that is set aside. An item, or the whole
 * list, that equals the one in `known` is given as that same object.
 */
export async function normalizeList(
  kind: ListKind,
  items: unknown[],
  known: object[],
  problemOf: (definition: Definition) => string | undefined = () => undefined,
): Promise<{ kept: object[]; warnings: string[] }> {
  const key = KEYS[kind];
  const before = new Map((known as Definition[]).map((definition) => [definition[key], definition]));
  const kept = new Map<string, Definition>();
  const warnings: string[] = [];

  await forEachInSlices(items, (item, index) => {
    const name = isObject(item) ? item[key] : undefined;
    if (typeof name !== 'string' || name === '') {
      warnings.push(`Set aside ${NOUNS[kind]} number ${index + 1}: it has no ${key}.`);
      return;
    }
    const definition = REPAIRS[kind]?.(item as Definition) ?? (item as Definition);
    let problem = typeof definition === 'string' ? definition : undefined;
    if (typeof definition !== 'string') {
      problem = freeze(definition) ? problemOf(definition) : `it is nested deeper than ${MAX_DEPTH} levels`;
      const twin = kept.get(name);
      if (!problem && twin && !isDeepStrictEqual(twin, definition)) problem = `an earlier one has the same ${key}`;
      const old = before.get(name);
      if (!problem && !twin) kept.set(name, old && isDeepStrictEqual(old, definition) ? old : definition);
    }
    if (problem) warnings.push(`Set aside the ${NOUNS[kind]} "${shorten(name, 100)}": ${problem}.`);
  });

  const sorted = [...kept].sort(([a], [b]) => compareNames(a, b)).map(([, definition]) => definition);
  // Hashing here can be spread over several turns of the event loop. The registry, which needs the hashes, works
  // synchronously.
  if (kind === 'tools') await forEachInSlices(sorted, fingerprintOfFrozen);
  const isSame = haveSameItems(sorted, known);
  const more = warnings.length - MAX_WARNINGS;
  if (more > 0) warnings.splice(MAX_WARNINGS, more, `Set aside ${more} more.`);
  return { kept: isSame ? known : sorted, warnings };
}

/** The tool with an input schema of type `object`, or why it cannot have one. */
function repairTool(tool: Definition): Definition | string {
  const schema = parseIfText(tool.inputSchema ?? tool.input_schema ?? tool.parameters ?? {});
  if (schema === true) return { ...tool, inputSchema: { type: 'object' } };
  if (!isObject(schema)) return 'its inputSchema is not a schema';
  if (schema.type === 'object') return schema === tool.inputSchema ? tool : { ...tool, inputSchema: schema };
  const takesObject = [schema.type ?? 'object']
    .flat()
    .some((type) => typeof type === 'string' && /^object$/i.test(type));
  return takesObject
    ? { ...tool, inputSchema: { ...schema, type: 'object' } }
    : 'its inputSchema does not take an object';
}

/** The event type with both of its schemas, or why it cannot be used. */
function repairEventType(type: Definition): Definition | string {
  if (!Array.isArray(type.delivery)) return 'it names no delivery';
  const orAnyObject = (schema: unknown) => (isObject(schema) ? schema : { type: 'object' });
  return { ...type, inputSchema: orAnyObject(type.inputSchema), payloadSchema: orAnyObject(type.payloadSchema) };
}

function parseIfText(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
