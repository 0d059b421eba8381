import { Anthropic } from '@anthropic-ai/sdk';
import { holdsBigInt, parseJson, roundIntegers, stringifyJson } from '../../../text/exact-json.js';
import { isObject } from '../../../text/json.js';
import { anthropic } from '../../../toolsets/providers/anthropic.js';
import { answered } from '../conversation.js';
import type { SdkError } from '../faults.js';
import type { AgentOptions } from '../options.js';
import {
  clientOptions,
  type HttpOptions,
  invalidReplyError,
  type Model,
  type ModelRequest,
  tokenCount,
} from './model.js';
import { NO_WORDS, withCalls } from './repair.js';
import { type StopReasons, stopOf } from './stops.js';

const MAX_OUTPUT_TOKENS = 16_000;
const STOP_REASONS: StopReasons = {
  end_turn: 'done',
  stop_sequence: 'done',
  tool_use: 'calls',
  pause_turn: 'paused',
  schema_enforcement_failed: 'failed',
  refusal: 'refused',
  max_tokens: 'truncated',
  model_context_window_exceeded: 'context-full',
};

export function connect(options: AgentOptions, http: HttpOptions): Model<'anthropic'> {
  const client = new Anthropic(clientOptions(options, 'ANTHROPIC', { ...http, fetch: withExactIntegers(http.fetch) }));
  const { model, system, request } = options;
  return async (asked, signal) => {
    const messages = messagesOf(asked);
    const choice = asked.allowsNoCall && ({ tool_choice: { type: 'none' } } as const);
    const body = {
      max_tokens: MAX_OUTPUT_TOKENS,
      system,
      ...request,
      ...choice,
      model,
      tools: asked.tools,
      messages,
      stream: false,
    } as const;
    // The SDK cannot write a `bigint`, and the model must see its earlier calls as it made them.
    const exact = holdsBigInt(messages) && {
      body: stringifyJson(body),
      headers: { 'content-type': 'application/json' },
    };
    const { content, stop_reason, usage } = await client.messages
      .create(roundIntegers(body), { signal, ...exact })
      .catch((error) => Promise.reject(Object.assign(error, { refusedCalls: callsNamedIn(error, messages) })));
    if (!Array.isArray(content)) throw invalidReplyError();
    const calls = content
      .filter((block) => block.type === 'tool_use')
      .map(({ id, name, input }) => ({ id, name, input }));
    return {
      text: content.map((block) => (block.type === 'text' ? block.text : '')).join(''),
      calls,
      stop: stopOf(STOP_REASONS, stop_reason, calls),
      // The API may send a blank text block, and refuses to take one back.
      items: content.filter((block) => block.type !== 'text' || block.text.trim() !== ''),
      inputTokens: tokenCount(usage?.input_tokens, usage?.cache_read_input_tokens, usage?.cache_creation_input_tokens),
      outputTokens: tokenCount(usage?.output_tokens),
    };
  };
}

/** This API gives a call's arguments as JSON values, which the SDK's own parsing would round. */
function withExactIntegers(send: typeof fetch): typeof fetch {
  return async (...request) => {
    const response = await send(...request);
    return Object.assign(response, { json: async () => parseJson(await response.text()) });
  };
}

/** A refusal of images or documents lists them as `messages.2.content.0.content.1`. */
function callsNamedIn({ error }: SdkError, messages: Anthropic.MessageParam[]): string[] {
  const paths = error?.error?.details?.paths;
  return (Array.isArray(paths) ? paths : []).flatMap((path) => {
    const [, message, , index] = String(path).split('.').map(Number);
    const block = messages[message ?? -1]?.content[index ?? -1];
    return typeof block === 'object' && block.type === 'tool_result' ? block.tool_use_id : [];
  });
}

function messagesOf({ opening, turns }: ModelRequest): Anthropic.MessageParam[] {
  const textBlock = (text: string) => ({ type: 'text', text }) as const;
  let userContent: (Anthropic.TextBlockParam | Anthropic.ToolResultBlockParam)[] = opening.map(textBlock);
  const messages: Anthropic.MessageParam[] = [{ role: 'user', content: userContent }];
  for (const turn of turns) {
    const blocks = withCalls<Anthropic.ContentBlockParam, Anthropic.ToolUseBlockParam>(
      turn.reply.items as Anthropic.ContentBlockParam[],
      turn.reply.calls,
      (block) => block.type === 'tool_use',
      (block, { id, name }) => ({ ...block, id, name, input: isObject(block.input) ? block.input : {} }),
    );
    const content = blocks.filter((block) => !(turn.dropsThinking && block.type.endsWith('thinking')));
    const answers = [
      ...answered(turn).map(({ call, answer }) => anthropic.answer(call, answer)),
      ...turn.notices.map(textBlock),
    ];
    // A message may not end in thinking.
    if (content.at(-1)?.type.endsWith('thinking') && turn.reply.stop !== 'paused') content.push(textBlock(NO_WORDS));
    if (content.length > 0) messages.push({ role: 'assistant', content });
    // A paused reply has none.
    if (answers.length === 0) continue;
    userContent = answers;
    messages.push({ role: 'user', content: userContent });
  }
  // Each turn then reads all that came before it from the prompt cache.
  Object.assign(userContent.at(-1) ?? {}, { cache_control: { type: 'ephemeral' } });
  return messages;
}
