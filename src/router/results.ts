import type { CallToolResult } from '@modelcontextprotocol/client';
import type { CallOutcome, ErrorCode } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { textsOf } from '../protocol/messages.js';
import { measure } from '../schema/measure.js';
import { stringifyJson } from '../text/exact-json.js';
import { isObject } from '../text/json.js';
import { shorten } from '../text/printable.js';
import type { Call } from './call.js';
import type { RouterContext } from './context.js';
import { Failure } from './failure.js';

const MAX_ERROR_LENGTH = 2000;
/** The codes with which a call may have run. Any other would tell its reader that it did not. */
const CODES_OF_UNKNOWN: ErrorCode[] = [
  'timeout',
  'cancelled',
  'closed',
  'connection-lost',
  'http-error',
  'auth-required',
  'malformed-result',
  'result-too-large',
  'internal',
];

/** The result in the spec's shape, if its meaning is plain. One that is in shape is given back as it is. */
export function repairResult(result: unknown): CallToolResult | undefined {
  if (typeof result === 'string' || Array.isArray(result)) return repairResult({ content: result });
  if (!isObject(result)) return undefined;
  const { content, isError } = result;
  const isPlainError = isError === undefined || typeof isError === 'boolean';
  if (Array.isArray(content) && content.every(isBlock) && isPlainError) return result as CallToolResult;

  // `toolResult` is what the protocol's first draft called it.
  const given = content ?? (result.toolResult === undefined ? [] : stringifyJson(result.toolResult));
  const blocks = [given].flat().map(repairBlock);
  if (blocks.includes(undefined)) return undefined;
  const flag = isPlainError ? {} : { isError: Boolean(isError) && isError !== 'false' };
  return { ...result, content: blocks, ...flag } as CallToolResult;
}

/** The effect has happened, so output that misses its schema is delivered, with a warning. */
export async function checkOutput(
  { schemas, hooks }: RouterContext,
  call: Call,
  tool: ToolEntry,
  result: CallToolResult,
) {
  const schema = tool.definition.outputSchema;
  if (!isObject(schema) || result.isError) return;
  const mismatch = `The result of ${call.name} does not match its outputSchema`;
  if (result.structuredContent === undefined) return call.warn(`${mismatch}: it has no structuredContent.`);
  const unchecked = `The result of ${call.name} could not be checked against its outputSchema.`;
  const output = result.structuredContent;
  const strictly = hooks.after.length === 0 ? call.face.strictlyChecked : undefined;
  try {
    const size = measure(output);
    const check = (use: 'client' | 'output') =>
      call.wait('', Promise.resolve(schemas.check(schema, use, output, call, size)));
    let verdict = await check(strictly ? 'client' : 'output');
    const isRefused = verdict.kind === 'invalid';
    if (strictly && (isRefused || verdict.kind === 'valid')) Object.assign(strictly, { schema, output, isRefused });
    if (strictly && isRefused) verdict = await check('output');
    if (verdict.kind === 'invalid') call.warn(`${mismatch}: ${verdict.problems.join('; ')}.`);
    else if (verdict.kind !== 'valid') call.warn(unchecked);
    if (verdict.kind === 'uncompilable' || verdict.kind === 'too-slow') schemas.skip(schema);
  } catch {
    call.warn(unchecked);
  }
}

export function outcomeOf(call: Call, result: CallToolResult): CallOutcome {
  if (!result.isError) return { ok: true, result };
  const text = textsOf(result.content).join('\n');
  const message = `${call.name} reported an error${text ? `: ${shorten(text, MAX_ERROR_LENGTH)}` : '.'}`;
  // The server may be a gateway. Its `unknown` is believed, but never its `not-sent`, which could cause a resend.
  const claimed = result._meta?.['signalbox/error'];
  if (!isObject(claimed) || claimed.delivery !== 'unknown') {
    return { ok: false, error: { code: 'tool-error', delivery: 'answered', message }, result };
  }
  const code = CODES_OF_UNKNOWN.find((known) => known === claimed.code) ?? 'connection-lost';
  return { ok: false, error: new Failure(code, 'unknown', message).error, result };
}

function isBlock(block: unknown): boolean {
  return isObject(block) && typeof block.type === 'string' && (block.type !== 'text' || typeof block.text === 'string');
}

function repairBlock(block: unknown): unknown {
  if (isBlock(block)) return block;
  if (typeof block === 'string') return { type: 'text', text: block };
  if (!isObject(block) || (block.text === undefined && block.type !== 'text')) return undefined;
  const text = block.text ?? '';
  return { ...block, type: 'text', text: typeof text === 'string' ? text : stringifyJson(text) };
}
