import type { CallToolResult } from '@modelcontextprotocol/client';
import type { CallOutcome } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { isObject } from '../text/json.js';
import { shorten } from '../text/printable.js';
import type { Call } from './call.js';
import type { RouterContext } from './context.js';

const MAX_ERROR_LENGTH = 2000;

/** The result in the spec's shape, if its meaning is plain. One that is in shape is given back as it is. */
export function repairResult(result: unknown): CallToolResult | undefined {
  if (typeof result === 'string' || Array.isArray(result)) return repairResult({ content: result });
  if (!isObject(result)) return undefined;
  const { content, isError } = result;
  const isPlainError = isError === undefined || typeof isError === 'boolean';
  if (Array.isArray(content) && content.every(isBlock) && isPlainError) return result as CallToolResult;

  // `toolResult` is what the protocol's first draft called it.
  const given = content ?? (result.toolResult === undefined ? [] : JSON.stringify(result.toolResult));
  const blocks = [given].flat().map(repairBlock);
  if (blocks.includes(undefined)) return undefined;
  const flag = isPlainError ? {} : { isError: Boolean(isError) && isError !== 'false' };
  return { ...result, content: blocks, ...flag } as CallToolResult;
}

/** The effect has happened, so output that misses its schema is delivered, with a warning. */
export async function checkOutput({ schemas }: RouterContext, call: Call, tool: ToolEntry, result: CallToolResult) {
  const schema = tool.definition.outputSchema;
  if (!isObject(schema) || result.isError) return;
  const mismatch = `The result of ${call.name} does not match its outputSchema`;
  if (result.structuredContent === undefined) return call.warn(`${mismatch}: it has no structuredContent.`);
  const unchecked = `The result of ${call.name} could not be checked against its outputSchema.`;
  try {
    const verdict = await call.wait('', Promise.resolve(schemas.check(schema, result.structuredContent, false, call)));
    if (verdict.kind === 'invalid') call.warn(`${mismatch}: ${verdict.problems.join('; ')}.`);
    else if (verdict.kind !== 'valid') call.warn(unchecked);
    if (verdict.kind === 'uncompilable' || verdict.kind === 'too-slow') schemas.skip(schema);
  } catch {
    call.warn(unchecked);
  }
}

export function outcomeOf(call: Call, result: CallToolResult): CallOutcome {
  if (!result.isError) return { ok: true, result };
  const text = result.content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
  const message = `${call.name} reported an error${text ? `: ${shorten(text, MAX_ERROR_LENGTH)}` : '.'}`;
  return { ok: false, error: { code: 'tool-error', delivery: 'answered', message }, result };
}

function isBlock(block: unknown): boolean {
  return isObject(block) && typeof block.type === 'string' && (block.type !== 'text' || typeof block.text === 'string');
}

function repairBlock(block: unknown): unknown {
  if (isBlock(block)) return block;
  if (typeof block === 'string') return { type: 'text', text: block };
  if (!isObject(block) || (block.text === undefined && block.type !== 'text')) return undefined;
  const text = block.text ?? '';
  return { ...block, type: 'text', text: typeof text === 'string' ? text : JSON.stringify(text) };
}
