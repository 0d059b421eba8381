import type { BuiltinTool } from '../contract/options.js';
import type { ResultShelf } from './result-shelf.js';
import { startWithin, tokensIn } from './tokens.js';

export const RESULT_TOOL = 'read_result';

/** Room for the mark, so that a page with its mark is within the budget. */
const MARK_TOKENS = 50;

/** The tool with which a model reads on where a result was cut. */
export function resultTool(shelf: ResultShelf, maxTokens: () => number): BuiltinTool {
  return {
    name: RESULT_TOOL,
    description: 'Reads part of an earlier result that was cut or removed, by the handle that was given in its place.',
    inputSchema: {
      type: 'object',
      properties: {
        handle: { type: 'string' },
        offset: { type: 'integer', minimum: 0, description: 'The character to start at. Default: 0.' },
        length: { type: 'integer', minimum: 1, description: 'The most characters to read. Default: as many as fit.' },
      },
      required: ['handle'],
    },
    annotations: { readOnlyHint: true },
    async run({ handle, offset = 0, length = Infinity }: { handle: string; offset?: number; length?: number }) {
      const whole = await shelf.get(handle);
      if (whole === undefined) return refusal('No result has this handle. Check it; a result is kept for one day.');
      if (offset >= whole.length) return refusal(`The result has only ${whole.length} characters.`);
      return { content: [{ type: 'text', text: pageOf(whole, handle, offset, length, maxTokens()) }] };
    },
  };
}

/** The text itself if it is within the budget, or else its start, with a mark that says how to read on. */
export async function cutText(
  whole: string,
  maxTokens: number,
  shelf: ResultShelf,
): Promise<{ text: string; handle?: string }> {
  if (tokensIn(whole) <= maxTokens) return { text: whole };
  const handle = await shelf.put(whole);
  return { text: pageOf(whole, handle, 0, Infinity, maxTokens), handle };
}

export function howToRead(handle: string, offset?: number): string {
  return `Call ${RESULT_TOOL} with ${JSON.stringify({ handle, offset })}`;
}

function pageOf(whole: string, handle: string | undefined, offset: number, length: number, maxTokens: number): string {
  const page = startWithin(whole.slice(offset, offset + length), Math.max(1, maxTokens - MARK_TOKENS));
  const end = offset + page.length;
  if (end >= whole.length) return page;
  const next = handle ? `${howToRead(handle, end)} to read on.` : 'The rest could not be kept.';
  return `${page}\n[Cut at character ${end} of ${whole.length}. ${next}]`;
}

export function refusal(text: string) {
  return { isError: true, content: [{ type: 'text' as const, text }] };
}
