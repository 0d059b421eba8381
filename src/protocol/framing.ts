// How a message is written. `lines.ts` and `event-stream.ts` read them back.
import type { WrittenJson } from '../contract/connection.js';
import { stringifyJson } from '../text/exact-json.js';
import type { Message } from './messages.js';

/** An empty comment, which keeps an event stream from falling silent. */
export const KEEP_ALIVE = ':\n\n';

export const lineOf = (message: object): string => `${stringifyJson(message)}\n`;

/** As `lineOf`, for a request whose `arguments` may have been written out already. */
export function requestLineOf(request: Message, written: WrittenJson | undefined): string {
  const { id, method, params } = request;
  if (!written || params?.arguments !== written.value || method !== 'tools/call') return lineOf(request);
  const others = stringifyJson({ ...params, arguments: undefined }).slice(0, -1);
  return `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":${others},"arguments":${written.json}}}\n`;
}

export const eventOf = (data: unknown, name = 'message'): string => `event: ${name}\ndata: ${stringifyJson(data)}\n\n`;
