import { randomUUID } from 'node:crypto';
import { OpenAI } from 'openai';
import { openai } from '../../../toolsets/providers/openai.js';
import { answered } from '../conversation.js';
import type { AgentOptions } from '../options.js';
import type { RequestedCall, Turn } from '../records.js';
import {
  clientOptions,
  type HttpOptions,
  invalidReplyError,
  type Model,
  type ModelRequest,
  tokenCount,
} from './model.js';
import { NO_WORDS, validArguments } from './repair.js';
import { type StopReasons, stopOf } from './stops.js';

const STOP_REASONS: StopReasons = {
  stop: 'done',
  tool_calls: 'calls',
  function_call: 'calls',
  length: 'truncated',
  content_filter: 'refused',
  // The rest come from compatible servers.
  eos: 'done',
  eos_token: 'done',
  end_turn: 'done',
  stop_sequence: 'done',
  model_length: 'context-full',
  model_context_window_exceeded: 'context-full',
  error: 'failed',
  insufficient_system_resource: 'failed',
};

const RESULTS_READ = { role: 'assistant', content: 'I have these results.' } as const;

/** Mistral's reasoning models send a list of parts in place of a text. */
type Content = string | { type: string; text?: string }[] | null | undefined;

export function connect(options: AgentOptions, http: HttpOptions): Model<'openai'> {
  const client = new OpenAI(clientOptions(options, 'OPENAI', http));
  const { model, system, request } = options;
  return async (asked, signal) => {
    const choice = asked.allowsNoCall && ({ tool_choice: 'none' } as const);
    const answer = await client.chat.completions.create(
      { ...request, ...choice, model, tools: asked.tools, messages: messagesOf(asked, system), stream: false },
      { signal },
    );
    // Some compatible servers report a failure under the status 200.
    const { choices, usage, error } = answer as typeof answer & { error?: { code?: unknown; message?: string } };
    if (error && !choices?.length)
      throw OpenAI.APIError.generate(Number(error.code) || 400, { error }, undefined, new Headers());
    const { message, finish_reason } = choices?.[0] ?? {};
    const failure = (choices?.[0] as { error?: { message?: string } } | undefined)?.error ?? error;
    // Some local servers leave out the id that pairs a call with its result.
    const calls = (message?.tool_calls ?? []).map((call) => ({ ...openai.read(call), id: call.id || randomUUID() }));
    const stop = stopOf(STOP_REASONS, failure ? 'error' : finish_reason, calls, failure?.message);
    if (!message) throw invalidReplyError();
    return {
      text: textOf(message.content) ?? message.refusal ?? '',
      calls,
      stop: message.refusal ? 'refused' : stop,
      // Whole, since some compatible servers want their own fields back, such as a model's reasoning.
      items: [message],
      inputTokens: tokenCount(usage?.prompt_tokens),
      outputTokens: tokenCount(usage?.completion_tokens),
    };
  };
}

function textOf(content: Content): string | null | undefined {
  return Array.isArray(content) ? content.map((part) => (part.type === 'text' ? part.text : '')).join('') : content;
}

function messagesOf({ opening, turns }: ModelRequest, system: string | undefined): OpenAI.ChatCompletionMessageParam[] {
  // The chat templates of many local models refuse two user messages in a row.
  const userMessage = (texts: string[]) =>
    texts.length > 0 ? [{ role: 'user', content: texts.join('\n\n') } as const] : [];
  return [
    ...(system ? [{ role: 'system', content: system } as const] : []),
    ...userMessage(opening),
    ...turns.flatMap((turn) => [
      assistantMessageOf(turn),
      ...answered(turn).map(({ call: { id, name }, answer }) =>
        openai.answer({ id, function: { name, arguments: '' } }, answer),
      ),
      // Mistral refuses a user's message straight after a tool's.
      ...(turn.notices.length > 0 && turn.reply.calls.length > 0 ? [RESULTS_READ] : []),
      ...userMessage(turn.notices),
    ]),
  ];
}

function assistantMessageOf({ reply }: Turn): OpenAI.ChatCompletionAssistantMessageParam {
  const { tool_calls: made, ...message } = reply.items[0] as OpenAI.ChatCompletionAssistantMessageParam;
  if (!made?.length) return reply.text.trim() === '' ? { ...message, content: NO_WORDS } : message;
  const tool_calls = made.map((call, index): OpenAI.ChatCompletionMessageToolCall => {
    const { id, name } = reply.calls[index] as RequestedCall;
    if (call.type === 'custom') return { ...call, id };
    return { ...call, id, type: 'function', function: { name, arguments: validArguments(call.function.arguments) } };
  });
  return { ...message, tool_calls };
}
