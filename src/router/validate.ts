import type { Verdict } from '../../workers/schema.js';
import type { ToolEntry } from '../contract/registry.js';
import { notJson } from '../mcp/reply.js';
import { copyOf, isObject } from '../text/json.js';
import { messageOf } from '../text/printable.js';
import { type Call, INTERRUPTED } from './call.js';
import type { RouterContext } from './context.js';
import { faultFailure, refusal } from './failure.js';

const MAX_ARGUMENT_DEPTH = 1000;

/** Comes before any wait, since the caller may go on to reuse its object. */
export function copyArguments(call: Call): void {
  try {
    call.args = copyOf(call.args, MAX_ARGUMENT_DEPTH);
  } catch (error) {
    throw faultFailure(call, notJson(error));
  }
}

/** Checks `call.args` against the tool's schema, and parses the strings in it that stand for other values. */
export function validateArguments(context: RouterContext, call: Call, tool: ToolEntry): Promise<void> | undefined {
  let verdict: Verdict | Promise<Verdict>;
  try {
    verdict = context.schemas.check(tool.definition.inputSchema, call.args, true, call);
  } catch (error) {
    throw faultFailure(call, notJson(error));
  }
  if (!(verdict instanceof Promise)) return accept(context, call, tool, verdict);
  return call.wait('its arguments to be checked', verdict).then(
    (reached) => accept(context, call, tool, reached),
    (error) => {
      throw error === INTERRUPTED
        ? error
        : refusal('overloaded', `The arguments could not be checked: ${messageOf(error)}`);
    },
  );
}

function accept({ schemas, observer }: RouterContext, call: Call, tool: ToolEntry, verdict: Verdict): undefined {
  if (verdict.kind === 'valid') call.args = verdict.value;
  else if (verdict.kind === 'invalid') {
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
  if (!isObject(call.args)) throw refusal('invalid-arguments', `The arguments of ${call.name} must be an object.`);
}
