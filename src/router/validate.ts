import type { ToolEntry } from '../contract/registry.js';
import { type Coercion, coerce } from '../schema/coerce.js';
import { copyAsJson } from '../schema/copy-arguments.js';
import { MAX_STRUCTURE_BYTES, measure, type ValueSize } from '../schema/measure.js';
import { PoolError } from '../schema/pool.js';
import type { Validation } from '../schema/validate.js';
import { isObject } from '../text/json.js';
import { messageOf, shorten } from '../text/printable.js';
import { type Call, INTERRUPTED } from './call.js';
import type { RouterContext } from './context.js';
import { MAX_NAME_SHOWN, refusal } from './failure.js';

const MAX_FIELDS_NAMED = 8;

/** Comes before any wait, since the caller may go on to reuse its object. Returns the copy's size, if that is known. */
export function copyArguments(call: Call): ValueSize | undefined {
  try {
    const size = measure(call.args);
    if (size.structureBytes <= MAX_STRUCTURE_BYTES) {
      call.args = copyAsJson(call.args);
      return size.isPartial ? undefined : size;
    }
  } catch (error) {
    throw failureToCheck(error);
  }
  const what = `The arguments of ${call.name} hold too many values: over ${MAX_STRUCTURE_BYTES / 2 ** 20} MiB in memory.`;
  throw refusal('invalid-arguments', what, 'Send less at a time.');
}

/** Checks `call.args` against the tool's schema, and parses the strings in it that stand for other values. */
export function validateArguments(
  context: RouterContext,
  call: Call,
  tool: ToolEntry,
  size?: ValueSize,
): Promise<void> | undefined {
  if (!isChecked(call, tool)) return requireObject(call);
  let verdict: Validation | Promise<Validation>;
  try {
    verdict = context.schemas.check(tool.definition.inputSchema, 'arguments', call.args, call, size);
  } catch (error) {
    throw failureToCheck(error);
  }
  if (!(verdict instanceof Promise)) return accept(context, call, tool, verdict);
  return call.wait('its arguments to be checked', verdict).then(
    (reached) => accept(context, call, tool, reached),
    (error) => {
      throw error === INTERRUPTED ? error : failureToCheck(error);
    },
  );
}

/** A built-in's code relies on its schema, so only a server's tool can go unchecked. */
function isChecked({ spec }: Call, { definition }: ToolEntry): boolean {
  return spec?.tools[definition.name]?.validateArguments ?? spec?.settings.validateArguments ?? true;
}

function accept({ schemas, observer }: RouterContext, call: Call, tool: ToolEntry, verdict: Validation): undefined {
  if (verdict.kind === 'valid') {
    if (verdict.coercions.length > 0) applyCoercions(call, verdict.coercions);
  } else if (verdict.kind === 'invalid') {
    throw refusal('invalid-arguments', `The arguments of ${call.name} are wrong: ${verdict.problems.join('; ')}.`);
  } else if (verdict.kind === 'too-slow') {
    const what = `Checking the arguments against the schema of ${call.name} took over 1 s.`;
    throw refusal('invalid-arguments', what, 'Try shorter or simpler values.');
  } else if (verdict.kind === 'broken-off') {
    call.warn(`The arguments of ${call.name} are not checked, because the check broke off: ${verdict.reason}`);
  } else {
    schemas.skip(tool.definition.inputSchema);
    const warning = `The arguments of ${call.name} are not checked, because its schema does not compile: ${verdict.reason}`;
    observer.warn(warning, tool.server ?? undefined);
    call.warn(warning);
  }
  return requireObject(call);
}

/** To a tool that writes, a field that is left out can mean "all", so only one that reads has a forbidden null dropped. */
function applyCoercions(call: Call, coercions: Coercion[]): void {
  const dropped = call.mayWrite ? coercions.filter(({ json }) => json === undefined) : [];
  if (dropped.length > 0) {
    const fields = dropped.slice(0, MAX_FIELDS_NAMED).map(({ path }) => `"${shorten(path.join('.'), MAX_NAME_SHOWN)}"`);
    const what = `The arguments of ${call.name} are wrong: ${fields.join(', ')} must not be null.`;
    throw refusal('invalid-arguments', what, 'Give a value, or leave the field out if that is what you mean.');
  }
  call.args = coerce(call.args, coercions);
}

function requireObject(call: Call): undefined {
  if (!isObject(call.args)) throw refusal('invalid-arguments', `The arguments of ${call.name} must be an object.`);
}

export function failureToCheck(error: unknown) {
  if (error instanceof PoolError) return refusal('overloaded', `The arguments could not be checked: ${error.message}`);
  return refusal('invalid-arguments', `The arguments cannot be written as JSON: ${messageOf(error).split('\n')[0]}`);
}
