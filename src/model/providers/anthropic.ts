import type { Format } from './format.js';

export const anthropic: Format<'anthropic'> = {
  dialect: { legalKey: /^[\w.-]{1,64}$/ },
  maxTools: Number.POSITIVE_INFINITY,
  images: {
    types: ['image/png', 'image/jpeg', 'image/gif', 'image/webp'],
    maxBase64Length: 5 * 1024 * 1024,
    maxSide: 8000,
    // A result with `is_error` may hold only text.
    notInErrors: true,
  },
  define: (name, description, input_schema) => ({ name, description, input_schema }),
  callShape: 'a tool_use block: { id, name, input }',
  isCall: ({ type = 'tool_use', name, input }) =>
    type === 'tool_use' && typeof name === 'string' && input !== undefined,
  read: ({ name, input }) => ({ name, input }),
  answer: ({ id }, { isError, text, images }) => ({
    type: 'tool_result',
    tool_use_id: id,
    content: [
      { type: 'text', text },
      ...images.map(
        ({ type, data }) => ({ type: 'image', source: { type: 'base64', media_type: type, data } }) as const,
      ),
    ],
    ...(isError && { is_error: true }),
  }),
};
