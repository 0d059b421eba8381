import { isObject } from '../text/json.js';
import { words } from '../text/names.js';
import { type Schema, upgradeFlags } from './drafts.js';
import { resolveReference } from './references.js';

/** A keyword of ours, at which a check can be stopped. Its value is a `Cost`. */
export const COST_KEYWORD = 'signalboxCost';

/** The steps that one subschema takes by itself: always, for each character, item or property of its value, and for each pair of those. */
export type Cost = [fixed: number, perMember: number, perPair: number];

export interface Adapted {
  madeOptional: boolean;
  /** All of its work is declared under `COST_KEYWORD`. */
  isMeterable: boolean;
}

/** Compiling takes some 3 KB of heap for each. */
const MAX_SUBSCHEMAS = 50_000;
const MAX_REFERENCE_HOPS = 8;
const DATA_KEYWORDS = words('const default dependentRequired enum examples');
const SCHEMA_MAP_KEYWORDS = words('$defs definitions dependencies dependentSchemas patternProperties properties');
/** Their schemas run once for each member of a value. */
const PER_MEMBER_KEYWORDS = words(
  'additionalItems additionalProperties contains items patternProperties propertyNames unevaluatedItems unevaluatedProperties',
);
const COUNTING_KEYWORDS = words('maxLength minLength maxProperties minProperties');
/** Their schemas describe the same value as the one around them. */
const SAME_VALUE_KEYWORDS = words('allOf anyOf else oneOf then');
/** Under these, `required` is part of a condition and must stay as it is. */
const CONDITION_KEYWORDS = words('if not');
/** Ajv finds the same target for such a reference as we do. */
const PLAIN_REFERENCE = /^#(\/[\w$.-]+)*$/;
/** Formats are checked with backtracking patterns. These take at worst quadratic time, so their texts must be short. */
const QUICK_FORMATS = words('date date-time double duration email float int32 int64 ipv4 time uri uuid');

interface Position {
  isInLoop?: boolean;
  isInCondition?: boolean;
  /** The `properties` of the enclosing schemas that describe the same value. */
  properties?: unknown[];
}

/** Changes a parsed schema in place, for Ajv. With `honoursDefaults`, a required field with a default is optional. */
export function adaptSchema(root: Schema, { honoursDefaults = false, checksFormats = false }): Adapted {
  const nodes = new Set<Schema>();
  let madeOptional = false;

  function visit(node: unknown, { isInLoop, isInCondition, properties = [] }: Position): void {
    if (Array.isArray(node)) for (const member of node) visit(member, { isInLoop, isInCondition, properties });
    if (!isObject(node) || nodes.has(node)) return;
    if (nodes.add(node).size > MAX_SUBSCHEMAS) throw new Error(`it has over ${MAX_SUBSCHEMAS} subschemas`);
    const inScope = [...properties, node.properties];
    delete node[COST_KEYWORD];
    upgradeInPlace(node);
    if (honoursDefaults && !isInCondition && Array.isArray(node.required)) {
      const declared = [...properties, ...withParts(node, root).map((part) => part.properties)].filter(isObject);
      const required = node.required.filter((name) => !declared.some((byName) => hasDefault(byName[name], root)));
      madeOptional ||= required.length < node.required.length;
      node.required = required;
    }
    for (const [keyword, child] of Object.entries(node)) {
      if (DATA_KEYWORDS.has(keyword) || typeof child !== 'object') continue;
      visit(SCHEMA_MAP_KEYWORDS.has(keyword) && isObject(child) ? Object.values(child) : child, {
        isInLoop: PER_MEMBER_KEYWORDS.has(keyword),
        isInCondition: isInCondition || CONDITION_KEYWORDS.has(keyword),
        properties: SAME_VALUE_KEYWORDS.has(keyword) ? inScope : [],
      });
    }
    const [fixed, perMember, perPair] = costOf(node, checksFormats);
    // A simple leaf is paid for by the schema around it.
    if (isInLoop || '$ref' in node || fixed > 1 || perMember + perPair > 0)
      node[COST_KEYWORD] = [fixed, perMember, perPair];
  }

  /** A reference that we cannot follow could lead to where no cost is declared. */
  function isMeterable(node: Schema): boolean {
    if ('$dynamicRef' in node || '$recursiveRef' in node || ('$id' in node && node !== root)) return false;
    if (checksFormats && typeof node.format === 'string' && !QUICK_FORMATS.has(node.format)) return false;
    if (!('$ref' in node)) return true;
    const target = PLAIN_REFERENCE.test(String(node.$ref)) ? resolveReference(root, node.$ref) : undefined;
    return target !== undefined;
  }

  visit(root, {});
  // A reference may lead into what is otherwise data. This loop also reaches the nodes that it adds.
  for (const node of nodes) visit(resolveReference(root, node.$ref), {});
  return { madeOptional, isMeterable: [...nodes].every(isMeterable) };
}

function upgradeInPlace(node: Schema): void {
  const upgraded = upgradeFlags(node);
  if (upgraded === node) return;
  for (const keyword in node) if (!(keyword in upgraded)) delete node[keyword];
  for (const keyword in upgraded) node[keyword] = upgraded[keyword];
}

function costOf(node: Schema, checksFormats: boolean): Cost {
  let fixed = 1;
  let perMember = 0;
  for (const [keyword, value] of Object.entries(node)) {
    const members = typeof value === 'object' && value !== null ? Object.values(value) : [];
    fixed += members.flat().length;
    if (keyword === 'patternProperties') perMember += 2 * members.length;
    else if (PER_MEMBER_KEYWORDS.has(keyword) || COUNTING_KEYWORDS.has(keyword)) perMember++;
    // To compare two objects, Ajv lists the keys of both, at any depth. The size of the value is not known here.
    else if (keyword === 'const' ? isObjectOrList(value) : keyword === 'enum' && members.some(isObjectOrList))
      fixed = Number.MAX_SAFE_INTEGER;
  }
  return [fixed, perMember, checksFormats && typeof node.format === 'string' ? 1 : 0];
}

function isObjectOrList(value: unknown): boolean {
  return typeof value === 'object' && value !== null;
}

function hasDefault(property: unknown, root: Schema): boolean {
  return withParts(property, root).some((part) => 'default' in part);
}

/** A schema, and those that it takes in by `$ref` and `allOf`. */
function withParts(node: unknown, root: Schema): Schema[] {
  const parts = [node, ...(isObject(node) && Array.isArray(node.allOf) ? node.allOf : [])];
  return parts.flatMap((part) => {
    const chain: Schema[] = [];
    for (let next = part; isObject(next) && chain.length < MAX_REFERENCE_HOPS; ) {
      chain.push(next);
      next = resolveReference(root, next.$ref);
    }
    return chain;
  });
}
