import { OpenAI } from 'openai';
import { openaiResponses } from '../../../toolsets/providers/openai.js';
import { answered } from '../conversation.js';
import type { AgentOptions } from '../options.js';
import type { Turn } from '../records.js';
import { pollUntilDone } from './background.js';
import {
  clientOptions,
  type HttpOptions,
  invalidReplyError,
  type Model,
  type ModelRequest,
  tokenCount,
} from './model.js';
import { validArguments, withCalls } from './repair.js';
import { type StopReasons, stopOf } from './stops.js';

type Item = OpenAI.Responses.ResponseOutputItem;
type CallItem = Extract<Item, { type: 'function_call' | 'tool_search_call' }>;

const STOP_REASONS: StopReasons = { completed: 'done', incomplete: 'truncated', failed: 'failed', cancelled: 'failed' };
/** Calls of tools in `request.tools` that the client would have to answer. */
const UNANSWERABLE = /^(computer_call|custom_tool_call|local_shell_call|apply_patch_call|mcp_approval_request)$/;

export function connect(options: AgentOptions, http: HttpOptions): Model<'openai-responses'> {
  const client = new OpenAI(clientOptions(options, 'OPENAI', http));
  const { model, system, request } = options;
  return async (asked, signal) => {
    const choice = asked.allowsNoCall && ({ tool_choice: 'none' } as const);
    const first = await client.responses.create(
      { instructions: system, ...request, ...choice, model, tools: asked.tools, input: inputOf(asked), stream: false },
      { signal },
    );
    const { output, status, incomplete_details, error, usage } = await pollUntilDone(client, first, signal);
    if (error) throw Object.assign(new Error(error.message), { code: error.code });
    if (!Array.isArray(output)) throw invalidReplyError();
    const calls = output.filter(isCall).map((item) => ({ ...openaiResponses.read(item), id: item.call_id ?? '' }));
    const stop = stopOf(STOP_REASONS, incomplete_details ? 'incomplete' : status, calls);
    const open = output.find(({ type }) => UNANSWERABLE.test(type));
    if (open) throw new Error(`its reply holds a ${open.type}, which the agent cannot answer. Check request.tools`);
    const parts = output.flatMap((item) => (item.type === 'message' ? item.content : []));
    const isRefused = incomplete_details?.reason === 'content_filter' || parts.some(({ type }) => type === 'refusal');
    return {
      text: parts.map((part) => (part.type === 'refusal' ? part.refusal : part.text)).join(''),
      calls,
      stop: isRefused ? 'refused' : stop,
      // The API gives this field, and refuses to take it back.
      items: output.map((item) => ({ ...item, created_by: undefined })),
      inputTokens: tokenCount(usage?.input_tokens),
      outputTokens: tokenCount(usage?.output_tokens),
    };
  };
}

function isCall(item: Item): item is CallItem {
  return item.type === 'function_call' || (item.type === 'tool_search_call' && item.execution === 'client');
}

function inputOf({ opening, turns }: ModelRequest): OpenAI.Responses.ResponseInput {
  return [...opening.map(userMessage), ...turns.flatMap(inputOfTurn)];
}

function inputOfTurn(turn: Turn): OpenAI.Responses.ResponseInput {
  const items = withCalls(turn.reply.items as Item[], turn.reply.calls, isCall, (item, { id, name }) =>
    item.type === 'function_call'
      ? { ...item, call_id: id, name, arguments: validArguments(item.arguments) }
      : { ...item, call_id: id },
  );
  // The API refuses reasoning without the item that it led to.
  while (items.at(-1)?.type === 'reasoning') items.pop();
  const calls = items.filter(isCall);
  const outputs = answered(turn).map(({ index, answer }) => openaiResponses.answer(calls[index] as CallItem, answer));
  return [...(items as OpenAI.Responses.ResponseInput), ...outputs, ...turn.notices.map(userMessage)];
}

const userMessage = (content: string) => ({ role: 'user', content }) as const;
