import OpenAI from 'openai';
import { openaiResponses } from '../../providers/openai.js';
import { answered, type History } from '../history.js';
import type { AgentOptions } from '../options.js';
import { clientOptions, type Model, notAReply, tokenCount } from './model.js';

export function connect(options: AgentOptions): Model<'openai-responses'> {
  const client = new OpenAI(clientOptions(options, 'OPENAI'));
  const { model, system, request } = options;
  return async (history, tools, signal) => {
    const { output, incomplete_details, error, usage } = await client.responses.create(
      { instructions: system, ...request, model, tools, input: inputOf(history), stream: false },
      { signal },
    );
    if (error) throw Object.assign(new Error(error.message), { code: error.code });
    if (!Array.isArray(output)) throw notAReply();
    const parts = output.flatMap((item) => (item.type === 'message' ? item.content : []));
    const isRefused = incomplete_details?.reason === 'content_filter' || parts.some(({ type }) => type === 'refusal');
    return {
      text: parts.map((part) => (part.type === 'refusal' ? part.refusal : part.text)).join(''),
      calls: output
        .filter((item) => item.type === 'function_call')
        .map((call) => ({ id: call.call_id, ...openaiResponses.read(call) })),
      stop: isRefused ? 'refused' : incomplete_details ? 'truncated' : 'done',
      items: output,
      inputTokens: tokenCount(usage?.input_tokens),
      outputTokens: tokenCount(usage?.output_tokens),
    };
  };
}

function inputOf({ opening, turns }: History): OpenAI.Responses.ResponseInput {
  const said = (content: string) => ({ role: 'user', content }) as const;
  return [
    ...opening.map(said),
    ...turns.flatMap((turn) => [
      ...(turn.reply.items as OpenAI.Responses.ResponseInput),
      ...answered(turn).map(({ call: { id, name }, answer }) =>
        openaiResponses.answer({ call_id: id, name, arguments: '' }, answer),
      ),
      ...turn.notices.map(said),
    ]),
  ];
}
