import { isObject } from '../../text/json.js';
import type { Answer } from '../results/answer.js';
import type { Format } from './format.js';

const shared = {
  // Lookaround, and what Python's regular expressions lack: named groups and Unicode properties.
  dialect: { arraysNeedItems: true, refusedInPattern: /\(\?[=!<]|\\[pP]\{/ },
  maxTools: 128,
};

export const openai: Format<'openai'> = {
  ...shared,
  define: (name, description, parameters) => ({ type: 'function', function: { name, description, parameters } }),
  callShape: 'an entry of tool_calls: { id, function: { name, arguments } }',
  isCall(call) {
    const inner = call.type === 'custom' ? call.custom : call.function;
    return isObject(inner) && typeof inner.name === 'string';
  },
  read: (call) => (call.type === 'custom' ? call.custom : { name: call.function.name, input: call.function.arguments }),
  answer: ({ id }, answer) => ({ role: 'tool', tool_call_id: id, content: textOf(answer) }),
};

export const openaiResponses: Format<'openai-responses'> = {
  ...shared,
  images: { types: ['image/png', 'image/jpeg', 'image/webp'], maxBase64Length: 20_000_000 },
  // Left out, `strict` would be true, and the model would have to fill in every optional parameter.
  define: (name, description, parameters) => ({ type: 'function', name, description, parameters, strict: false }),
  callShape: 'a function_call item: { call_id, name, arguments }',
  isCall: ({ type = 'function_call', call_id, name }) =>
    type === 'function_call' && typeof call_id === 'string' && typeof name === 'string',
  read: (call) => ({ name: call.name, input: call.arguments }),
  answer({ call_id }, answer) {
    const text = textOf(answer);
    const images = answer.images.map(
      ({ type, data }) => ({ type: 'input_image', image_url: `data:${type};base64,${data}` }) as const,
    );
    const output = images.length > 0 ? [{ type: 'input_text', text } as const, ...images] : text;
    return { type: 'function_call_output', call_id, output };
  },
};

/** Neither API has a flag for a failure. */
function textOf({ isError, text }: Answer): string {
  return isError ? `Error: ${text}` : text;
}
