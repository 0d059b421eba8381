import { createRequire } from 'node:module';
import type { Ajv, CodeKeywordDefinition, ErrorObject, Options, ValidateFunction } from 'ajv';
import { adaptSchema, COST_KEYWORD, type Cost } from './adapt.js';
import { isOlderDraft, type Schema } from './drafts.js';
import { bytesOf, measure } from './measure.js';
import { Meter } from './meter.js';
import { lenientRegExp } from './patterns.js';

/** What a validator is made from. Its JSON is the key of the cache. */
export interface SchemaSource {
  schema: object;
  /** In arguments, a required field that has a default may be left out. `client` is as strict as the official clients. */
  use: 'arguments' | 'output' | 'client';
}

/** No errors means valid. If the list `isPartial`, the value has further errors. */
export type Validator = (value: unknown) => { errors: ErrorObject[]; isPartial?: boolean };

export interface Compiled {
  /** Or why there is none. */
  validator: Validator | string;
  /** Only a validator that has one may run on the event loop. */
  meter?: Meter;
}

/** A thread runs checks of one kind only, so its cache holds one kind. */
type Place = 'event loop' | 'thread';

const MAX_ERRORS = 10_000;
const UNIQUE_STEPS_PER_BYTE = 8;
const MAX_CACHE_BYTES = 64 * 1024 * 1024;
/** What a compiled schema holds on the heap: its Ajv, and its code. */
const COMPILED_BYTES = { fixed: 4096, perCharacter: 16 };
const OPTIONS: Options = {
  strict: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  logger: false,
  ownProperties: true,
  messages: true,
  multipleOfPrecision: 9,
  // Each inlined reference would repeat the code of its target.
  inlineRefs: false,
};
const CLIENT_OPTIONS: Options = { validateFormats: true, ownProperties: false, multipleOfPrecision: undefined };
const SURELY_A_DATE_TIME =
  /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/;

const require = createRequire(import.meta.url);
const cache = new Map<string, Compiled & { bytes: number }>();
let cachedBytes = 0;

/** Loads and warms up Ajv, so that no later check opens a file or pays for that. */
export function prepareAjv(place: Place): void {
  require('ajv');
  const schema = { type: 'object', properties: { a: { type: 'string' } }, required: ['a'] };
  compiledOf(JSON.stringify({ schema, use: 'arguments' } satisfies SchemaSource), place);
}

export function isCompiled(source: string): boolean {
  return cache.has(source);
}

/** Takes a `SchemaSource` as JSON. */
export function compiledOf(source: string, place: Place): Compiled {
  const known = cache.get(source);
  if (known) return known;
  const compiled = compile(JSON.parse(source), place);
  const bytes = COMPILED_BYTES.fixed + source.length * COMPILED_BYTES.perCharacter + (compiled.meter?.bytes ?? 0);
  for (const oldest of cache.keys()) {
    if (cachedBytes + bytes <= MAX_CACHE_BYTES) break;
    forgetCompiled(oldest);
  }
  cache.set(source, { ...compiled, bytes });
  cachedBytes += bytes;
  return compiled;
}

export function forgetCompiled(source: string): void {
  cachedBytes -= cache.get(source)?.bytes ?? 0;
  cache.delete(source);
}

function compile({ schema: written, use }: SchemaSource, place: Place): Compiled {
  const { $schema: _dialect, $async: _, ...schema } = written as Schema;
  try {
    const adapted = adaptSchema(schema, { honoursDefaults: use === 'arguments', checksFormats: use === 'client' });
    if (place === 'event loop' && !adapted.isMeterable) return { validator: 'it needs a thread' };
    const meter = place === 'event loop' ? new Meter() : undefined;
    const settings = { isOlder: isOlderDraft(written as Schema), use, madeOptional: adapted.madeOptional, meter };
    const findAll = createAjv(settings, true).compile(schema);
    // V8 compiles a function at its first call, which must not count as checking.
    warmUp(findAll);
    let findFirst: ValidateFunction | undefined;
    const validator: Validator = (value) => {
      try {
        return { errors: errorsOf(findAll, value) };
      } catch (thrown) {
        if (!Array.isArray(thrown)) throw thrown;
        // All of those errors may be from one branch of a union, so they prove nothing yet.
        findFirst ??= createAjv(settings, false).compile(schema);
        return errorsOf(findFirst, value).length === 0 ? { errors: [] } : { errors: thrown, isPartial: true };
      }
    };
    return { validator, meter };
  } catch (error) {
    return { validator: (error as Error).message };
  }
}

interface AjvSettings {
  isOlder: boolean;
  use: SchemaSource['use'];
  madeOptional: boolean;
  meter: Meter | undefined;
}

// Each schema gets an Ajv of its own: a shared one would retain every schema, and let their `$id`s clash.
function createAjv({ isOlder, use, madeOptional, meter }: AjvSettings, allErrors: boolean): Ajv {
  const Dialect: typeof Ajv = require(isOlder ? 'ajv' : 'ajv/dist/2020.js');
  const patternOf = (pattern: string) => meter?.patternOf(lenientRegExp(pattern)) ?? lenientRegExp(pattern);
  const code = { optimize: false, regExp: Object.assign(patternOf, { code: 'patternOf' }) };
  const ajv = new Dialect({ ...OPTIONS, ...(use === 'client' && CLIENT_OPTIONS), code, allErrors }).removeKeyword('id');
  if (use === 'client') addFormats(ajv);
  ajv.addKeyword(costKeyword(allErrors, meter));
  ajv.removeKeyword('uniqueItems').addKeyword({
    keyword: 'uniqueItems',
    type: 'array',
    errors: false,
    error: { message: 'must NOT have duplicate items' },
    validate(isWanted: unknown, items: unknown[]) {
      if (isWanted !== true) return true;
      meter?.spend(UNIQUE_STEPS_PER_BYTE * bytesOf(measure(items)));
      return areUnique(items);
    },
  });
  // With fewer required fields, a value that fitted one branch of a `oneOf` may fit two.
  if (madeOptional) {
    ajv.removeKeyword('oneOf').addKeyword({ ...(ajv.getKeyword('anyOf') as CodeKeywordDefinition), keyword: 'oneOf' });
  }
  return ajv;
}

/** The library takes each timestamp apart, which was a quarter of a gateway's time for a list of rows. */
function addFormats(ajv: Ajv): void {
  const formats = require('ajv-formats');
  const dateTime = formats.get('date-time');
  formats(ajv, { keywords: false });
  ajv.addFormat('date-time', (text) => SURELY_A_DATE_TIME.test(text) || dateTime.validate(text));
}

/** Ends a check that has collected too many errors, or whose time on the event loop is up. */
function costKeyword(allErrors: boolean, meter: Meter | undefined): CodeKeywordDefinition {
  const { _ }: typeof import('ajv') = require('ajv');
  return {
    keyword: COST_KEYWORD,
    // Before all that does work.
    before: '$ref',
    code({ gen, schema, data }) {
      if (allErrors) gen.if(_`errors > ${MAX_ERRORS}`, () => gen.throw(_`vErrors`));
      if (!meter) return;
      const [fixed, perMember, perPair] = schema as Cost;
      const name = gen.scopeValue('obj', { ref: meter });
      const count = perMember + perPair > 0 ? gen.const('count', _`${name}.countMembers(${data})`) : 0;
      const members = _`${count} * (${perMember} + ${perPair} * ${count})`;
      // Each reference that fails copies the errors so far.
      gen.code(_`${name}.spend(${fixed} + ${members} + (errors >> 3))`);
    },
  };
}

function warmUp(validate: ValidateFunction): void {
  try {
    errorsOf(validate, null);
  } catch {
    // A schema that refers only to itself fails on every value, and each check reports that.
  }
}

/** Takes the errors away, since the cache would keep them alive. */
function errorsOf(validate: ValidateFunction, value: unknown): ErrorObject[] {
  const errors = validate(value) ? [] : (validate.errors ?? []);
  validate.errors = null;
  return errors;
}

/** In linear time. Long integers are checked rounded, so an item that holds one never counts as a duplicate. */
function areUnique(items: unknown[]): boolean {
  let longIntegers = 0;
  const canonical = (_key: string, member: unknown) => {
    if (typeof member === 'number' && Math.abs(member) > Number.MAX_SAFE_INTEGER) return 2 ** 60 * ++longIntegers;
    if (typeof member !== 'object' || member === null || Array.isArray(member)) return member;
    return Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  return new Set(items.map((item) => JSON.stringify(item, canonical))).size === items.length;
}
