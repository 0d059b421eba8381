import { createRequire } from 'node:module';
import type { Ajv, ErrorObject, Options, ValidateFunction } from 'ajv';

export type Verdict =
  /** `value` is the one given, or a mended copy. */
  | { kind: 'valid'; value: unknown }
  | { kind: 'invalid'; problems: string[] }
  | { kind: 'uncompilable'; reason: string }
  /** The check broke off on this value, which says nothing of the next. */
  | { kind: 'broken-off'; reason: string }
  | { kind: 'too-slow' };

const MAX_COMPILED = 500;
const MAX_PROBLEMS = 8;
const MAX_PARSE_ROUNDS = 4;
const STRING_KEYWORDS = ['minLength', 'maxLength', 'pattern'];
const BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;
const NAMED_PROPERTY = /\/properties\/[^/]+\/type$/;
const OPTIONS: Options = {
  ...{ strict: false, meta: false, validateSchema: false, validateFormats: false, logger: false },
  ...{ allErrors: true, ownProperties: true, messages: true, multipleOfPrecision: 9 },
  code: { optimize: false, regExp: Object.assign(lenientRegExp, { code: 'lenientRegExp' }) },
};

const require = createRequire(import.meta.url);
const compiled = new Map<string, ValidateFunction | string>();

/** The validator for a schema's text, or why there is none. */
export function validatorOf(schema: string): ValidateFunction | string {
  let validator = compiled.get(schema);
  if (validator === undefined) {
    validator = compile(JSON.parse(schema, withNumericBounds));
    if (compiled.size >= MAX_COMPILED) compiled.delete(compiled.keys().next().value as string);
    compiled.set(schema, validator);
  }
  return validator;
}

/** With `mend`, as models often mean it, a forbidden string is read as JSON and a forbidden null as a field left out. */
export function judge(validate: ValidateFunction | string, value: unknown, mend: boolean): Verdict {
  if (typeof validate === 'string') return { kind: 'uncompilable', reason: validate };
  let current = value;
  for (let round = 0; !validate(current); round++) {
    const errors = validate.errors ?? [];
    const parsed = mend && round < MAX_PARSE_ROUNDS ? mended(current, errors) : undefined;
    if (!parsed) return { kind: 'invalid', problems: describe(errors) };
    current = parsed.value;
  }
  return { kind: 'valid', value: current };
}

// Each schema gets an Ajv of its own: a shared one would retain every schema, and let their `$id`s clash.
function compile({ $schema, $async: _, ...schema }: Record<string, unknown>): ValidateFunction | string {
  const Dialect: typeof Ajv = require(/draft-0\d|2019-09/.test(String($schema)) ? 'ajv' : 'ajv/dist/2020.js');
  try {
    return new Dialect(OPTIONS).removeKeyword('id').compile(schema);
  } catch (error) {
    return (error as Error).message;
  }
}

/** Draft-04 marks a bound as exclusive with a flag, where later drafts give the bound itself. */
function withNumericBounds(_key: string, node: Record<string, unknown> | null): unknown {
  for (const [flag, bound] of BOUNDS) {
    if (typeof node?.[flag] !== 'boolean') continue;
    if (node[flag] && typeof node[bound] === 'number') node[flag] = node[bound];
    else delete node[flag];
  }
  return node;
}

// Servers write patterns for other engines, and the `u` flag refuses harmless escapes such as `\_`.
function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

function mended(value: unknown, errors: ErrorObject[]): { value: unknown } | undefined {
  const takesString = new Set(
    errors.filter(({ keyword }) => STRING_KEYWORDS.includes(keyword)).map((it) => it.instancePath),
  );
  const paths = errors.filter(({ keyword, instancePath }) => keyword === 'type' && !takesString.has(instancePath));
  const root = { value: JSON.parse(JSON.stringify(value)) };
  let changed = false;
  for (const { instancePath, schemaPath } of paths) {
    const keys = ['value', ...keysOf(instancePath)];
    const key = keys.pop() as string;
    const parent = keys.reduce(
      (within, step) => within?.[step] as Record<string, unknown>,
      root as Record<string, unknown>,
    );
    const parsed = parseText(parent?.[key]);
    if (parsed !== undefined) parent[key] = parsed;
    else if (parent?.[key] === null && NAMED_PROPERTY.test(schemaPath)) delete parent[key];
    else continue;
    changed = true;
  }
  return changed ? root : undefined;
}

function parseText(text: unknown): unknown {
  try {
    let losesDigits = false;
    const watch = (_key: string, member: unknown) => {
      // A long number is an id, which parsing would round.
      losesDigits ||= typeof member === 'number' && Math.abs(member) > Number.MAX_SAFE_INTEGER;
      return member;
    };
    const parsed = typeof text === 'string' ? JSON.parse(text, watch) : undefined;
    return typeof parsed === 'string' || losesDigits ? undefined : parsed;
  } catch {
    return undefined;
  }
}

function describe(errors: ErrorObject[]): string[] {
  const problems = errors.slice(0, 4 * MAX_PROBLEMS).map(({ instancePath, keyword, params, message }) => {
    const field = (...more: string[]) => `"${[...keysOf(instancePath), ...more].join('.')}"`;
    if (keyword === 'required') return `${field(params.missingProperty)} is required`;
    if (keyword === 'additionalProperties') return `${field(params.additionalProperty)} is not a known field`;
    const allowed = params.allowedValues ?? ('allowedValue' in params ? [params.allowedValue] : undefined);
    const rule = allowed ? `must be one of ${JSON.stringify(allowed).slice(0, 500)}` : message;
    return `${instancePath === '' ? 'the whole' : field()} ${rule}`;
  });
  return [...new Set(problems)].slice(0, MAX_PROBLEMS);
}

function keysOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}
